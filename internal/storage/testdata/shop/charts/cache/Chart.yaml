apiVersion: v1
name: cache
version: 0.1.0
