package live

import (
	"bytes"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var notInGit = rules.Declare(rules.Rule{
	ID: "object-not-in-git", Severity: report.Warning,
	Title:  "The cluster has a legacy release that this repository does not give it",
	Why:    "Converting the repository leaves it with the Helm Operator, which then cannot be removed.",
	Remedy: "Convert the repository that defines it. If none does, commit what `migrate convert --cluster --select NAMESPACE/NAME` prints.",
})

// NotInGit reports whether a finding says no more than that the repository lacks a legacy release of the cluster.
func NotInGit(f report.Finding) bool { return notInGit.Raised(f) }

// Export returns the cluster's legacy releases as if they had been read from standard input, joined with the cluster.
func (c *Cluster) Export(cfg config.Config) (*inventory.Repository, error) {
	return c.export(c.Legacy, cfg)
}

// Strays is Export for the legacy releases that a joined repository lacks. It returns nil if there are none.
func (c *Cluster) Strays(joined *inventory.Repository) (*inventory.Repository, error) {
	defined := map[string]bool{}
	for o := range joined.Live.Releases {
		defined[o.Key()] = true
	}
	strays := slices.DeleteFunc(slices.Clone(c.Legacy), func(u *unstructured.Unstructured) bool {
		return defined[u.GetNamespace()+"/"+u.GetName()]
	})
	if len(strays) == 0 {
		return nil, nil
	}
	repo, err := c.export(strays, joined.Config)
	if err != nil {
		return nil, err
	}
	repo.Live.Findings = nil
	for o, r := range repo.Live.Releases {
		if len(joined.Objects) > 0 { // Otherwise the user asks about the cluster alone.
			f := notInGit.At("", 0, "it is a %s of %s", o.ID.Kind, o.ID.APIVersion)
			f.Release = o.Key()
			r.Findings = append(r.Findings, f)
		}
	}
	return repo, nil
}

func (c *Cluster) export(objects []*unstructured.Unstructured, cfg config.Config) (*inventory.Repository, error) {
	docs := make([][]byte, len(objects))
	for i, u := range objects {
		u = u.DeepCopy()
		// The status is matched from the facts. The rest would only be reported as dropped, once for each release.
		delete(u.Object, "status")
		for _, field := range []string{"uid", "managedFields", "ownerReferences", "finalizers"} {
			unstructured.RemoveNestedField(u.Object, "metadata", field)
		}
		raw, err := manifest.JSON(u)
		if err == nil {
			docs[i], err = yaml.JSONToYAML(raw)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot print %s/%s: %w", u.GetNamespace(), u.GetName(), err)
		}
	}
	return Join(inventory.FromStream(bytes.Join(docs, []byte("---\n")), cfg), c)
}

// Unplace takes the positions out of the report of an export, as they are in no file that the user has.
func Unplace(r *report.Report) {
	r.Clusters, r.Live.Clusters = nil, nil
	for i := range r.Findings {
		r.Findings[i].File, r.Findings[i].Line = "", 0
	}
	for i := range r.Releases {
		r.Releases[i].File, r.Releases[i].Line, r.Releases[i].Clusters = "", 0, []string{}
		for j := range r.Releases[i].Findings {
			r.Releases[i].Findings[j].File, r.Releases[i].Findings[j].Line = "", 0
		}
	}
}
