package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// shape is one kind of repository.
type shape struct {
	name string
	// overlays is how many overlays build it. It is 0 for plain manifests.
	overlays int
	oneFile  bool
}

// generator writes files, and remembers the first failure.
type generator struct {
	dir string
	err error
}

func (g *generator) write(name, text string) {
	name = filepath.Join(g.dir, name)
	if g.err == nil {
		g.err = os.MkdirAll(filepath.Dir(name), 0o750)
	}
	if g.err == nil {
		g.err = os.WriteFile(name, []byte(text), 0o600)
	}
}

// generate writes a repository that deploys that many releases, counted over all its overlays.
func (s shape) generate(dir string, releases int) error {
	g := &generator{dir: dir}
	switch {
	case s.overlays > 0:
		g.overlays(releases/s.overlays, s.overlays)
	case s.oneFile:
		var all strings.Builder
		for i := range releases {
			all.WriteString(release(i))
		}
		g.write("releases.yaml", all.String())
	default:
		for i := range releases {
			g.write(fmt.Sprintf("releases/team-%d/app-%d.yaml", i/perTeam, i), release(i))
		}
	}
	return g.err
}

const perTeam = 25

// overlays writes a base for each team. Each overlay patches a fifth of the releases, another fifth than its neighbour.
func (g *generator) overlays(releases, overlays int) {
	var bases string
	for team := 0; team*perTeam < releases; team++ {
		list := "resources:\n"
		for i := team * perTeam; i < min((team+1)*perTeam, releases); i++ {
			g.write(fmt.Sprintf("base/team-%d/app-%d.yaml", team, i), release(i))
			list += fmt.Sprintf("- app-%d.yaml\n", i)
		}
		g.write(fmt.Sprintf("base/team-%d/kustomization.yaml", team), list)
		bases += fmt.Sprintf("- ../../base/team-%d\n", team)
	}
	for n := range overlays {
		var patches strings.Builder
		for i := n % 5; i < releases; i += 5 {
			g.write(fmt.Sprintf("clusters/c%d/app-%d.yaml", n, i), header(i)+fmt.Sprintf(patchSpec, n, n+2))
			fmt.Fprintf(&patches, "- path: app-%d.yaml\n", i)
		}
		g.write(fmt.Sprintf("clusters/c%d/kustomization.yaml", n), "resources:\n"+bases+"patches:\n"+patches.String())
	}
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
