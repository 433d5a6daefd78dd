//go:build peers

package storage_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"helm.sh/helm/v3/pkg/release"
	helmstorage "helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/helm/pkg/proto/hapi/chart"
	hapi "k8s.io/helm/pkg/proto/hapi/release"

	"fluxmigrate/internal/kubetest"
	"fluxmigrate/internal/peertest"
	"fluxmigrate/internal/storage"
	"fluxmigrate/internal/tiller"
	"fluxmigrate/internal/tiller/tillertest"
)

const benchReleases, benchRevisions, benchNamespaces = 500, 10, 20

// benchRevision is about the size of what `helm create` makes: 6 templates, 60 values, 3 objects.
func benchRevision(namespace string, number int, version int32) *hapi.Release {
	rel := tillertest.Revision(namespace, fmt.Sprintf("app-%d", number), version, superseded)
	if version == benchRevisions {
		rel.Info.Status.Code = deployed
	}
	random := rand.New(rand.NewPCG(uint64(number), 0))
	lines := func(n int, format string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i, random.IntN(1e6))
		}
		return text.String()
	}
	rel.Chart.Values.Raw = lines(60, "setting%d: value-%d\n")
	for i := range 6 {
		rel.Chart.Templates = append(rel.Chart.Templates,
			&chart.Template{Name: fmt.Sprintf("templates/%d.yaml", i), Data: []byte(lines(25, "  key%d: {{ .Values.setting%d | quote }}\n"))})
	}
	for i := range 2 {
		rel.Manifest += fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s-%d\ndata:\n%s", rel.Name, i, lines(40, "  key%d: value-%d\n"))
	}
	return rel
}

type bench struct {
	*kubetest.Server
	b      *testing.B
	client kubernetes.Interface
}

func (s bench) parallel(n int, work func(i int) error) time.Duration {
	began := time.Now()
	var group errgroup.Group
	group.SetLimit(storage.DefaultConcurrency)
	for i := range n {
		group.Go(func() error { return work(i) })
	}
	if err := group.Wait(); err != nil {
		s.b.Fatal(err)
	}
	return time.Since(began)
}

func (s bench) namespaces() []string {
	names := make([]string, benchNamespaces)
	for i := range names {
		names[i] = s.Namespace(s.b, "apps")
	}
	return names
}

func (s bench) seed(releases int) (tillerNamespace string, apps []string) {
	tillerNamespace, apps = s.Namespace(s.b, "tiller"), s.namespaces()
	s.parallel(releases*benchRevisions, func(i int) error {
		number := i / benchRevisions
		record := tillertest.ConfigMap(tillerNamespace, benchRevision(apps[number%len(apps)], number, int32(i%benchRevisions+1)))
		_, err := s.client.CoreV1().ConfigMaps(tillerNamespace).Create(s.b.Context(), record, metav1.CreateOptions{})
		return err
	})
	s.parallel(releases*3, func(i int) error {
		number := i / 3
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("app-%d%s", number, list("", "-0", "-1")[i%3])}}
		_, err := s.client.CoreV1().ConfigMaps(apps[number%len(apps)]).Create(s.b.Context(), object, metav1.CreateOptions{})
		return err
	})
	return tillerNamespace, apps
}

func (s bench) convert(tillerNamespace string) (took time.Duration, peakMB float64) {
	cmd := peertest.New(s.b, s.Server).Command("migrate", "storage", "convert", "--write", "--tiller-ns", tillerNamespace)
	began := time.Now()
	peakMB = peertest.PeakMB(s.b, cmd)
	return time.Since(began), peakMB
}

func BenchmarkConvert(b *testing.B) {
	s := bench{Server: kubetest.Start(b), b: b}
	config := rest.CopyConfig(s.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	s.client = kubernetes.NewForConfigOrDie(config)
	ctx, core := b.Context(), s.client.CoreV1()

	small, _ := s.seed(benchReleases / 5)
	_, smallPeak := s.convert(small)
	tillerNamespace, apps := s.seed(benchReleases)
	ours, peak := s.convert(tillerNamespace)

	var secrets []corev1.Secret
	var releases []*release.Release
	bytes := 0
	for _, namespace := range apps {
		found, err := core.Secrets(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			b.Fatal(err)
		}
		secrets = append(secrets, found.Items...)
	}
	equal(b, benchReleases*benchRevisions, len(secrets))
	for _, secret := range secrets {
		rel, err := tiller.DecodeV3(secret.Data["release"])
		if err != nil {
			b.Fatal(err)
		}
		releases, bytes = append(releases, rel), bytes+len(secret.Data["release"])
	}
	perNamespace := len(secrets) / len(apps)
	copies := s.namespaces()
	bare := s.parallel(len(secrets), func(i int) error {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secrets[i].Name, Labels: secrets[i].Labels}, Type: secrets[i].Type, Data: secrets[i].Data}
		_, err := core.Secrets(copies[i/perNamespace]).Create(ctx, secret, metav1.CreateOptions{})
		return err
	})
	copies = s.namespaces()
	throughDriver := s.parallel(len(secrets), func(i int) error {
		return helmstorage.Init(driver.NewSecrets(core.Secrets(copies[i/perNamespace]))).Create(releases[i])
	})
	b.Logf("%d bytes a Secret; migrate %v, %.0f MB (%.0f MB for a fifth); bare loop %v; through Helm's driver %v",
		bytes/len(secrets), ours, peak, smallPeak, bare, throughDriver)

	s.parallel(len(apps), func(i int) error {
		return core.Secrets(apps[i]).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	})
	// helm-2to3 takes minutes. PEER_RELEASES times only so many, and scales the result.
	sample := benchReleases
	if n, err := strconv.Atoi(os.Getenv("PEER_RELEASES")); err == nil && n > 0 {
		sample = min(n, benchReleases)
	}
	began := time.Now()
	for i := range sample {
		run(b, s.Server, "helm-2to3", "convert", fmt.Sprintf("app-%d", i), "--tiller-ns", tillerNamespace, "--tiller-out-cluster", "-s", "configmaps")
	}
	peer := time.Since(began) * benchReleases / time.Duration(sample)

	b.ReportMetric(0, "ns/op")
	for unit, value := range map[string]float64{
		"s-migrate": ours.Seconds(), "s-bare": bare.Seconds(), "s-driver": throughDriver.Seconds(), "s-2to3": peer.Seconds(),
		"x-bare": ours.Seconds() / bare.Seconds(), "x-driver": ours.Seconds() / throughDriver.Seconds(),
		"x-faster-than-2to3": peer.Seconds() / ours.Seconds(), "MB-500": peak, "MB-100": smallPeak,
	} {
		b.ReportMetric(value, unit)
	}
}
