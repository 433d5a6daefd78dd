apiVersion: v1
name: shop
version: 1.0.0
appVersion: "2.1"
description: A chart that both Helms can install
keywords: [test]
