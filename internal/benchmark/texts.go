package main

import (
	"fmt"
	"strings"
)

const facts = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: facts\ndata:\n  domain: shop.example.com\n"

func automated(i int) string {
	const annotations = "  annotations:\n    fluxcd.io/automated: \"true\"\n    filter.fluxcd.io/chart-image: semver:~1.0\n"
	return strings.Replace(release(i), "spec:\n", annotations+"spec:\n", 1)
}

func fluxd(paths string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata:
  name: flux
  namespace: flux
spec:
  template:
    spec:
      containers:
        - name: flux
          image: docker.io/fluxcd/flux:1.25.4
          args:
            - --git-url=ssh://git@git.example.com/fleet.git
            - --git-branch=main
            - --manifest-generation
            - --git-path=` + paths + "\n"
}

func header(i int) string {
	const text = "---\napiVersion: helm.fluxcd.io/v1\nkind: HelmRelease\nmetadata:\n  name: app-%d\n  namespace: team-%d\n"
	return fmt.Sprintf(text, i, i/perTeam)
}

const patchSpec = `spec:
  chart:
    version: 2.%d.0
  values:
    replicas: %d
`

func release(i int) string {
	return header(i) + fmt.Sprintf(`spec:
  helmVersion: v3
  chart:
    repository: https://charts-%[2]d.example.com
    name: service
    version: 1.%[1]d.0 # pinned
  rollback:
    enable: true
  valuesFrom:
    - secretKeyRef:
        name: app-%[1]d

  values:
    # What the service needs.
    replicas: 2
    image:
      repository: registry.example.com/app-%[1]d
      tag: 1.0.%[1]d
    resources:
      requests: {cpu: 100m, memory: 128Mi}
      limits:
        memory: 256Mi
    ingress:
      enabled: true
      hosts:
        - app-%[1]d.example.com
    env:
      - name: LOG_LEVEL
        value: info
`, i, i%20)
}
