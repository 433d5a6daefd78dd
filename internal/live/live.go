// Package live joins a checkout with what a cluster, or a dump of one, holds.
//
// Join finds which of the checkout's clusters the running one is (identify.go), and pairs each of its releases with the
// cluster's objects and Helm's records (release.go). It assumes nothing from an absence: what could not be read, or was
// left out of a dump, is reported as unknown.
package live

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
)

// Cluster is a running cluster, or a dump of one.
type Cluster struct {
	*cluster.Facts
	// Source says where the facts are from, for a report.
	Source string
	// Dump is true if a kind of which nothing was found may merely have been left out.
	Dump bool

	fluxds, operators []*inventory.Daemon
}

// Read gathers a cluster's facts. Where it may not list all namespaces, it tries those of a repository, which may be nil.
func Read(ctx context.Context, src cluster.Source, name string, repo *inventory.Repository) (*Cluster, error) {
	var opts cluster.Options
	if repo != nil {
		for _, o := range repo.Releases() {
			opts.Namespaces = append(opts.Namespaces, o.Namespace(), identityOf(o, o.Namespace()).namespace)
		}
		for _, c := range repo.Clusters {
			if c.Fluxd.HasManifest() {
				opts.Namespaces = append(opts.Namespaces, c.Fluxd.Object.Namespace())
			}
		}
		// What a variable decides is no namespace to ask about.
		opts.Namespaces = slices.DeleteFunc(opts.Namespaces, func(name string) bool { return strings.ContainsAny(name, "$/%{(") })
	}
	facts, err := cluster.Read(ctx, src, opts)
	if err != nil {
		return nil, err
	}
	_, dump := src.(*cluster.Dump)
	c := &Cluster{Facts: facts, Source: name, Dump: dump}
	c.readDaemons(ctx, src, repo)
	return c, nil
}

// Join returns the repository with the cluster's facts in place of assumptions, and with its Live set. It fails as
// identify does.
func Join(repo *inventory.Repository, c *Cluster) (*inventory.Repository, error) {
	joined, err := identify(repo, c)
	if err != nil {
		return nil, err
	}
	l := joined.Live
	joined.Config.FluxVersion, l.Findings = c.target(repo.Config.FluxVersion)
	l.Findings = append(l.Findings, inventory.UnreadFiles(c.syncing(joined), c.operators)...)
	if minor, known := c.Server.Minor(); known && joined.Config.KubeVersion == "" {
		joined.Config.KubeVersion = "1." + strconv.Itoa(minor)
	}
	for _, own := range joined.Clusters {
		if _, known := c.Server.Minor(); known && l.Is(own) {
			own.KubeVersion = "" // The running version takes the place of the declared one.
		}
	}
	for _, u := range c.Legacy {
		l.Legacy = append(l.Legacy, asObject(u))
	}
	for _, g := range c.Gaps {
		if g.Topic == cluster.TopicLegacy {
			l.LegacyUnread = append(l.LegacyUnread, g.Reason)
		}
	}
	m := newMatcher(joined, c)
	for _, o := range m.releases {
		l.Releases[o] = m.running(o)
	}
	m.summarize()
	return joined, nil
}

// applied returns the releases that the running cluster should have.
func applied(repo *inventory.Repository) []*inventory.Object {
	return slices.DeleteFunc(repo.Releases(), func(o *inventory.Object) bool { return !slices.ContainsFunc(o.Clusters, repo.Live.Is) })
}

// asObject makes a live object look like one of a tree, in no file.
func asObject(u *unstructured.Unstructured) *inventory.Object {
	raw, _ := manifest.JSON(u) // It was decoded from JSON.
	f := manifest.Parse("", raw)
	n := manifest.Map()
	if len(f.Docs) == 1 {
		n = f.Docs[0]
	}
	manifest.Walk(n, func(n *manifest.Node) { n.Line = 0 })
	clusters := []*inventory.Cluster{{Assumed: true}}
	return &inventory.Object{ID: manifest.IDOf(n), Origin: manifest.Object{File: f, Node: n}, Clusters: clusters}
}
