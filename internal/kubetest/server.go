// Package kubetest runs a real kube-apiserver and etcd on loopback for tests. No controller runs, so no pod starts
// and a deleted namespace never goes.
package kubetest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Server is a running API server, with an administrator's access.
type Server struct {
	Config    *rest.Config
	Clientset kubernetes.Interface
	Client    client.Client
	// Kubeconfig is the path of a file.
	Kubeconfig string
	// Minor is the x of Kubernetes 1.x.
	Minor int

	env *envtest.Environment
	dir string
}

var shared struct {
	sync.Once
	server *Server
	err    error
}

// Shared returns the one server of this test binary, and starts it if need be. TestMain must call StopShared.
func Shared(tb testing.TB) *Server {
	tb.Helper()
	shared.Do(func() { shared.server, shared.err = start() })
	if shared.err != nil {
		tb.Fatal(shared.err)
	}
	return shared.server
}

// StopShared stops the shared server, if a test has started it.
func StopShared() {
	if shared.server != nil {
		shared.server.stop()
	}
}

// Start returns a server that only this test uses.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s, err := start()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.stop)
	return s
}

func start() (*Server, error) {
	assets, err := findAssets()
	if err != nil {
		return nil, err
	}
	log.SetLogger(logr.Discard())
	s := &Server{env: &envtest.Environment{
		// Whatever the environment says, a test never runs against someone's cluster.
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: 3 * time.Minute, ControlPlaneStopTimeout: time.Minute,
	}}
	s.env.ControlPlane.Etcd = &envtest.Etcd{Path: filepath.Join(assets, "etcd")}
	api := s.env.ControlPlane.GetAPIServer()
	api.Path = filepath.Join(assets, "kube-apiserver")
	api.Configure().Set("advertise-address", "127.0.0.1").Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.0.0.0/16")
	if s.Config, err = s.env.Start(); err != nil {
		s.stop()
		return nil, fmt.Errorf("cannot start kube-apiserver and etcd from %s: %w", assets, err)
	}
	if err := s.connect(); err != nil {
		s.stop()
		return nil, err
	}
	return s, nil
}

func (s *Server) connect() (err error) {
	s.Config.QPS, s.Config.WarningHandler = -1, rest.NoWarnings{}
	if s.Clientset, err = kubernetes.NewForConfig(s.Config); err != nil {
		return err
	}
	if s.Client, err = client.New(s.Config, client.Options{}); err != nil {
		return err
	}
	info, err := s.Clientset.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	v, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return err
	}
	s.Minor = int(v.Minor()) //nolint:gosec // A minor version is small.
	if s.dir, err = os.MkdirTemp("", "kubetest"); err != nil {
		return err
	}
	s.Kubeconfig = filepath.Join(s.dir, "kubeconfig")
	return os.WriteFile(s.Kubeconfig, s.env.KubeConfig, 0o600)
}

func (s *Server) stop() {
	if err := s.env.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, "kubetest:", err)
	}
	_ = os.RemoveAll(s.dir)
}

// Eventually waits until check returns nil, and fails the test with its last error after two minutes.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), 2*time.Minute)
	defer cancel()
	for err := check(); err != nil; err = check() {
		select {
		case <-ctx.Done():
			tb.Fatal(err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
