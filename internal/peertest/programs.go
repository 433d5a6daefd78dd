//go:build unix

// Package peertest runs the real programs that tests take as peers: the controllers of both Fluxes, Tiller, Helm and
// Git. They are local processes that listen on loopback, beside an API server of package kubetest. The make target of
// each suite builds them into bin/.
package peertest

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"fluxmigrate/internal/kubetest"
)

// Root is the folder of this module.
var Root = func() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}()

// Programs runs the programs of one test. Each has a home folder and a log of its own.
type Programs struct {
	tb              testing.TB
	dir, kubeconfig string
}

// New returns programs that talk to a server, which may be nil. If the test fails, it shows the end of each log.
func New(tb testing.TB, server *kubetest.Server) *Programs {
	tb.Helper()
	p := &Programs{tb: tb, dir: tb.TempDir()}
	if server != nil {
		p.kubeconfig = server.Kubeconfig
	}
	tb.Cleanup(func() {
		logs, _ := filepath.Glob(filepath.Join(p.dir, "*.log"))
		for i := 0; tb.Failed() && i < len(logs); i++ {
			program := strings.TrimSuffix(filepath.Base(logs[i]), ".log")
			log := p.Log(program)
			tb.Logf("%s:\n%s", program, log[max(len(log)-2500, 0):])
		}
	})
	return p
}

// Command prepares a program of bin/. It has nothing of the user's environment but PATH, and makes no update check or
// cloud lookup.
func (p *Programs) Command(program string, args ...string) *exec.Cmd {
	home := filepath.Join(p.dir, program)
	if _, err := os.Stat(home); err != nil {
		// Helm 2 needs these. With no repository listed, it asks none for an index.
		repositories := filepath.Join(home, "repository")
		err = errors.Join(os.MkdirAll(filepath.Join(repositories, "cache"), 0o700),
			os.WriteFile(filepath.Join(repositories, "repositories.yaml"), []byte("apiVersion: v1\nrepositories: []\n"), 0o600))
		if err != nil {
			p.tb.Error(err)
		}
	}
	cmd := exec.Command(filepath.Join(Root, "bin", program), args...) //nolint:gosec // The tests name the program.
	cmd.Dir = home
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, "HELM_HOME=" + home, "KUBECONFIG=" + p.kubeconfig,
		"CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "GIT_CONFIG_NOSYSTEM=1",
	}
	switch program {
	case "tiller":
		cmd.Env = append(cmd.Env, "TILLER_NAMESPACE=kube-system")
	case "helm-operator": // It and fluxd do not read KUBECONFIG.
		cmd.Args = append(cmd.Args, "--kubeconfig="+p.kubeconfig)
	case "fluxd":
		cmd.Args = append(cmd.Args, "--kube-config="+p.kubeconfig)
	}
	return cmd
}

// Process is a program that runs in the background.
type Process struct {
	*os.Process
	// Ended is closed once the program and its children have ended.
	Ended chan struct{}
}

// Start runs a command in the background, and adds its output to the program's log. The caller must stop it.
func (p *Programs) Start(cmd *exec.Cmd) (*Process, error) {
	log, err := os.OpenFile(filepath.Join(p.dir, filepath.Base(cmd.Path)+".log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, errors.New("run this test through make, which builds its programs"))
	}
	process := &Process{cmd.Process, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		// As in a container, its children end with it.
		_ = syscall.Kill(-process.Pid, syscall.SIGKILL)
		close(process.Ended)
	}()
	return process, nil
}

// Run is Start for a program that runs until the test ends, unless it is stopped before.
func (p *Programs) Run(cmd *exec.Cmd) *Process {
	p.tb.Helper()
	process, err := p.Start(cmd)
	if err != nil {
		p.tb.Fatal(err)
	}
	p.tb.Cleanup(process.Stop)
	return process
}

// Stop kills the program, and waits until it has ended.
func (p *Process) Stop() {
	_ = p.Kill() // It may have ended already.
	<-p.Ended
}

// Log returns what a program has printed in the background so far.
func (p *Programs) Log(program string) []byte {
	log, _ := os.ReadFile(filepath.Join(p.dir, program+".log")) // There is none before it starts.
	return log
}

// Output runs a command that must succeed, and returns its standard output without white space around it.
func Output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// portsTried counts the ports that FreeAddress has tried, so that it gives none twice.
var portsTried atomic.Int64

// FreeAddress returns a loopback address on which nothing listens. Its port is below those that the system picks by
// itself, which another test's server could get before the caller's program has started.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	const first, count, perProcess = 20000, 12000, 500
	for range count {
		port := first + (os.Getpid()*perProcess+int(portsTried.Add(1)))%count
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			_ = listener.Close()
			return listener.Addr().String()
		}
	}
	tb.Fatal("no port is free")
	return ""
}

// AwaitListening waits until a program accepts connections at an address.
func AwaitListening(tb testing.TB, address string) {
	tb.Helper()
	kubetest.Eventually(tb, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// InstallCRDs defines the resources of some controllers, such as helm-operator, from the source of their versions.
func InstallCRDs(tb testing.TB, server *kubetest.Server, controllers ...string) {
	tb.Helper()
	options := envtest.CRDInstallOptions{ErrorIfPathMissing: true, MaxTime: 2 * time.Minute}
	for _, controller := range controllers {
		tools := "flux"
		if controller == "helm-operator" {
			tools = "operator"
		}
		options.Paths = append(options.Paths, CRDPath(tb, tools, controller))
	}
	if _, err := envtest.InstallCRDs(server.Config, options); err != nil {
		tb.Fatal(err)
	}
}

// CRDPath returns the file or folder with a controller's CRDs, in the version that a module under tools/ pins.
func CRDPath(tb testing.TB, tools, controller string) string {
	tb.Helper()
	inTools := func(args ...string) string {
		cmd := exec.Command("go", append(args, "github.com/fluxcd/"+controller)...) //nolint:gosec // The tests name the module.
		cmd.Dir = filepath.Join(Root, "tools", tools)
		return Output(tb, cmd)
	}
	inTools("mod", "download")
	source := inTools("list", "-m", "-f", "{{.Dir}}")
	if controller == "helm-operator" {
		return filepath.Join(source, "deploy", "crds.yaml")
	}
	return filepath.Join(source, "config", "crd", "bases")
}
