dependencies:
  - name: cache
    version: 0.1.0
    repository: file://charts/cache
