build: 0
port: 80
extra: ""
