package storage

import (
	"context"
	"fmt"
	"strconv"

	"helm.sh/helm/v3/pkg/release"
	helmstorage "helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"fluxmigrate/internal/cluster"
)

// encode lets Helm's own driver make the record, but catches it before it is sent. So all of a release's records are
// measured before the first is written, and requests get a context and retries, which the driver has not.
func encode(rel *release.Release, to cluster.Driver) (cluster.Record, error) {
	var record cluster.Record
	var d driver.Driver = driver.NewSecrets(secretCatcher{into: &record})
	if to == cluster.ConfigMaps {
		d = driver.NewConfigMaps(configMapCatcher{into: &record})
	}
	if err := helmstorage.Init(d).Create(rel); err != nil {
		return record, fmt.Errorf("cannot encode revision %d of %s: %w", rel.Version, rel.Name, err)
	}
	record.Namespace = rel.Namespace
	record.Object.SetNamespace(rel.Namespace)
	// The revision's own time, in place of the clock's, makes every run produce the same bytes.
	record.Labels["createdAt"] = strconv.FormatInt(max(rel.Info.LastDeployed.Unix(), 0), 10)
	return record, nil
}

type secretCatcher struct {
	typedcorev1.SecretInterface
	into *cluster.Record
}

func (c secretCatcher) Create(_ context.Context, s *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	*c.into = cluster.SecretRecord(s)
	return s, nil
}

type configMapCatcher struct {
	typedcorev1.ConfigMapInterface
	into *cluster.Record
}

func (c configMapCatcher) Create(_ context.Context, m *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	*c.into = cluster.ConfigMapRecord(m)
	return m, nil
}
