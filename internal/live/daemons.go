package live

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fluxmigrate/internal/cluster"
	"fluxmigrate/internal/daemon"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/subset"
)

// readDaemons reads the settings of each fluxd and operator, with the files that are mounted into them. repo may be nil.
func (c *Cluster) readDaemons(ctx context.Context, src cluster.Source, repo *inventory.Repository) {
	if repo == nil {
		repo = &inventory.Repository{}
	}
	for _, u := range c.Fluxd {
		if d, _ := inventory.FromDeployment(asObject(u)); d != nil {
			repo.ReadMounted(d, daemon.Fluxd, c.objectsBeside(ctx, src, u))
			c.fluxds = append(c.fluxds, d)
		}
	}
	for _, o := range c.Operators {
		if _, d := inventory.FromDeployment(asObject(o.Deployment)); d != nil {
			repo.ReadMounted(d, daemon.Operator, c.objectsBeside(ctx, src, o.Deployment))
			c.operators = append(c.operators, d)
		}
	}
}

func (c *Cluster) objectsBeside(ctx context.Context, src cluster.Source, deployment *unstructured.Unstructured) daemon.Objects {
	return func(kind, name string) (map[string]string, error) {
		u, err := src.Object(ctx, schema.GroupKind{Kind: kind}, deployment.GetNamespace(), name)
		if apierrors.IsNotFound(err) {
			return nil, errors.New(c.Source + " does not hold it")
		}
		if err != nil {
			return nil, err
		}
		return inventory.KeysOf(asObject(u).Read())
	}
}

// syncing returns the running fluxds that sync a cluster of the repository.
func (c *Cluster) syncing(joined *inventory.Repository) []*inventory.Daemon {
	return subset.Where(c.fluxds, func(d *inventory.Daemon) bool {
		return slices.ContainsFunc(joined.Clusters, func(own *inventory.Cluster) bool { return own.Fluxd == d })
	})
}
