// Benchmark times whole commands on generated repositories, beside the kustomize binary, and prints a Markdown table.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

var (
	migrate   = flag.String("migrate", "bin/migrate", "the binary to measure")
	kustomize = flag.String("kustomize", "bin/kustomize", "the binary to compare with")
	empty     = flag.String("empty", "bin/empty", "a Go program that does nothing")
	runs      = flag.Int("runs", 3, "how often each command runs; the fastest counts")
	only      = flag.String("only", "", "only shapes whose name holds this")
	keep      = flag.String("generate", "", "only write the repositories, into this folder")
)

var (
	shapes = []shape{{name: "plain"}, {name: "one file", oneFile: true}, {name: "20 overlays", overlays: 20}, {name: "one overlay", overlays: 1}}
	sizes  = []int{1000, 10_000}
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir := *keep
	if dir == "" {
		var err error
		if dir, err = os.MkdirTemp("", "migrate-benchmark"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	fmt.Println("| repository | releases | `migrate convert` | peak memory | `kustomize` | ratio | growth |\n| --- | --- | --- | --- | --- | --- | --- |")
	for _, s := range shapes {
		var smaller time.Duration
		for _, size := range sizes {
			repo := filepath.Join(dir, fmt.Sprintf("%s-%d", strings.ReplaceAll(s.name, " ", "-"), size))
			if !strings.Contains(s.name, *only) {
				continue
			}
			err := s.generate(repo, size)
			if err == nil && *keep == "" {
				smaller, err = s.row(repo, size, smaller)
			}
			if err != nil {
				return err
			}
		}
	}
	if *keep != "" {
		return nil
	}
	version, err := fastest(30, []string{*migrate, "version"})
	if err != nil {
		return err
	}
	nothing, err := fastest(30, []string{*empty})
	fmt.Printf("\n`migrate version` takes %.0f ms more than an empty Go program.\n", (version.time-nothing.time).Seconds()*1000)
	return err
}

// patience is how long the peer may take. Kustomize's time grows with the square of an overlay's size.
const patience = 2 * time.Minute

func (s shape) row(repo string, size int, smaller time.Duration) (time.Duration, error) {
	own, err := fastest(*runs, []string{*migrate, "convert", repo})
	if err != nil {
		return 0, err
	}
	peers := [][]string{{*kustomize, "cfg", "cat", repo}}
	if s.overlays > 0 {
		peers = nil
		for n := range s.overlays {
			peers = append(peers, []string{*kustomize, "build", filepath.Join(repo, "clusters", fmt.Sprint("c", n))})
		}
	}
	peer, err := fastest(*runs, peers...)
	if err != nil {
		return 0, err
	}
	above, growth := "", ""
	if peer.stopped {
		above = "over "
	}
	if smaller > 0 {
		growth = fmt.Sprintf("%.1f×", own.time.Seconds()/smaller.Seconds())
	}
	fmt.Printf("| %s | %d | %.2f s | %d MB | %s%.2f s | %s%.2f | %s |\n", s.name, size, own.time.Seconds(), own.peak/1e6,
		above, peer.time.Seconds(), strings.Replace(above, "over", "under", 1), own.time.Seconds()/peer.time.Seconds(), growth)
	return own.time, nil
}

type measurement struct {
	time    time.Duration
	peak    int64
	stopped bool
}

// fastest runs some commands in turn, several times unless that is slow, and returns the best time and the worst memory.
func fastest(runs int, commands ...[]string) (measurement, error) {
	var best measurement
	var times []time.Duration
	for len(times) < runs && (len(times) == 0 || times[0] < 15*time.Second) {
		start := time.Now()
		for _, args := range commands {
			cmd := exec.Command(args[0], args[1:]...) //nolint:gosec // These are the binaries under test.
			if err := cmd.Start(); err != nil {
				return best, err
			}
			timer := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
			err := cmd.Wait()
			if best.stopped = !timer.Stop(); err != nil && !best.stopped {
				return best, fmt.Errorf("%s: %w", strings.Join(args, " "), err)
			}
			best.peak = max(best.peak, peakMemory(cmd.ProcessState))
		}
		times = append(times, time.Since(start))
	}
	best.time = slices.Min(times)
	return best, nil
}
