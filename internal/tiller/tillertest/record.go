// Package tillertest makes Tiller's records for tests.
package tillertest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/helm/pkg/proto/hapi/chart"
	hapi "k8s.io/helm/pkg/proto/hapi/release"
)

// Revision returns one revision of a release whose manifest is a ConfigMap of the release's name.
func Revision(namespace, name string, version int32, status hapi.Status_Code) *hapi.Release {
	const installed = 1_560_000_000
	return &hapi.Release{
		Name: name, Namespace: namespace, Version: version,
		Info: &hapi.Info{
			Status:        &hapi.Status{Code: status},
			FirstDeployed: &timestamppb.Timestamp{Seconds: installed, Nanos: 7},
			LastDeployed:  &timestamppb.Timestamp{Seconds: installed + int64(version), Nanos: 7},
		},
		Chart: &chart.Chart{
			Metadata: &chart.Metadata{Name: "shop", Version: "1.0.0"},
			Values:   &chart.Config{Raw: "build: 0\n"},
		},
		Config: &chart.Config{Raw: fmt.Sprintf("build: %d\n", version)},
		Manifest: fmt.Sprintf("---\n# Source: shop/templates/settings.yaml\napiVersion: v1\nkind: ConfigMap\n"+
			"metadata:\n  name: %s\ndata:\n  build: \"%d\"\n", name, version),
	}
}

// History returns revisions 1, 2 and so on, with these statuses.
func History(namespace, name string, statuses ...hapi.Status_Code) []*hapi.Release {
	var all []*hapi.Release
	version := int32(0)
	for _, status := range statuses {
		version++
		all = append(all, Revision(namespace, name, version, status))
	}
	return all
}

// Marshal returns the revision's protobuf.
func Marshal(rel *hapi.Release) []byte {
	data, err := proto.Marshal(protoadapt.MessageV2Of(rel))
	if err != nil {
		panic(err)
	}
	return data
}

// Pack compresses and encodes data as both Helms do.
func Pack(data []byte) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	// A buffer takes every write.
	_, _ = w.Write(data)
	_ = w.Close()
	return base64.StdEncoding.EncodeToString(packed.Bytes())
}

// ConfigMap returns the record that a Tiller in that namespace would keep.
func ConfigMap(tillerNamespace string, rel *hapi.Release) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: tillerNamespace, Name: fmt.Sprintf("%s.v%d", rel.Name, rel.Version),
			Labels: map[string]string{
				"OWNER": "TILLER", "NAME": rel.Name, "VERSION": strconv.Itoa(int(rel.Version)),
				"STATUS": rel.Info.Status.Code.String(),
			},
		},
		Data: map[string]string{"release": Pack(Marshal(rel))},
	}
}

// Secret is like ConfigMap, for a Tiller with --storage=secret.
func Secret(tillerNamespace string, rel *hapi.Release) *corev1.Secret {
	record := ConfigMap(tillerNamespace, rel)
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, ObjectMeta: record.ObjectMeta,
		Data: map[string][]byte{"release": []byte(record.Data["release"])},
	}
}
