package inventory

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/tree"
)

var remoteFluxV1 = regexp.MustCompile(`github\.com[/:](fluxcd|weaveworks)/(flux|helm-operator)(\.git)?/+deploy`)

// RemoteFluxV1 returns the program that a remote base installs, if it is one of Flux v1's own, or else "".
func RemoteFluxV1(base string) daemon.Program {
	switch match := remoteFluxV1.FindStringSubmatch(base); {
	case match == nil:
		return ""
	case match[2] == "flux":
		return daemon.Fluxd
	}
	return daemon.Operator
}

// fluxdStandIn has what a patch of the remote base may count on: its names, and its flags in their order. The base's own
// URL is that of a sample, so it is left empty.
const fluxdStandIn = `apiVersion: apps/v1
kind: Deployment
metadata: {name: flux, namespace: flux}
spec:
  replicas: 1
  template:
    metadata: {annotations: {}, labels: {name: flux}}
    spec:
      nodeSelector: {}
      volumes: [{name: git-key, secret: {secretName: flux-git-deploy}}, {name: git-keygen}]
      containers:
        - name: flux
          image: %q
          resources: {requests: {cpu: 50m, memory: 64Mi}}
          volumeMounts: [{name: git-key, mountPath: /etc/fluxd/ssh}, {name: git-keygen, mountPath: /var/fluxd/keygen}]
          args: [--memcached-service=, --ssh-keygen-dir=/var/fluxd/keygen, --git-url=, --git-branch=master, --git-label=flux-sync,
            --git-user=Flux automation, --git-email=flux@example.com, "--listen-metrics=:3031"]
`

// remoteFluxd returns the fluxd that an overlay makes of the official remote base, or nil. The base is not downloaded:
// the overlay is built with a stand-in for it. The result is not among the repository's objects.
func (r *Repository) remoteFluxd(o *Overlay) *Daemon {
	for _, k := range o.Root.Reach() {
		i := slices.IndexFunc(k.Gaps, func(gap overlay.Gap) bool { return RemoteFluxV1(gap.Name) == daemon.Fluxd })
		if i < 0 {
			continue
		}
		base := k.Gaps[i].Name
		_, query, _ := strings.Cut(base, "?")
		options, _ := url.ParseQuery(query) // Without a ref, the version is not known.
		image := "docker.io/fluxcd/flux:" + strings.TrimPrefix(options.Get("ref"), "v")
		standIn := manifest.Parse(path.Join(k.Dir, "remote-fluxd.stand-in"), fmt.Appendf(nil, fluxdStandIn, image))
		listing := manifest.Parse(k.File.Path, []byte(strings.ReplaceAll(k.File.Text(), base, path.Base(standIn.Path))))
		t := r.Tree.With([]tree.Change{{Path: standIn.Path, After: standIn}, {Path: listing.Path, After: listing}})
		graph := overlay.New(t, []string{path.Join(o.Root.Dir, "kustomization.yaml")}, r.Graph)
		for _, built := range graph.Build(graph.At(o.Root.Dir)).Objects {
			if built.Origin.File == nil || built.Origin.File.Path != standIn.Path {
				continue
			}
			o.remoteFluxd = &Object{ID: manifest.IDOf(built.Node), Overlay: o, Built: &overlay.Object{Node: built.Node}}
			if fluxd, _ := FromDeployment(o.remoteFluxd); strings.Join(fluxd.List("git-url"), "") != "" {
				return fluxd
			}
		}
	}
	return nil
}
