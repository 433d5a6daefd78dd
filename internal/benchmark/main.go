// Benchmark times whole commands on generated repositories, beside the kustomize binary, and prints a Markdown table.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

var (
	migrate   = flag.String("migrate", "bin/migrate", "the binary to measure")
	kustomize = flag.String("kustomize", "bin/kustomize", "the binary to compare with")
	empty     = flag.String("empty", "bin/empty", "a Go program that does nothing")
	runs      = flag.Int("runs", 5, "how often each command runs; the fastest counts")
	only      = flag.String("only", "", "only shapes whose name holds this")
	keep      = flag.String("generate", "", "only write the repositories, into this folder")
)

var (
	shapes = []shape{
		{name: "plain"}, {name: "one file", oneFile: true}, {name: "20 overlays", overlays: 20}, {name: "one overlay", overlays: 1},
	}
	sizes = []int{1000, 10_000}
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
		dir, err = os.MkdirTemp("", "migrate-benchmark")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	fmt.Println("| repository | releases | `migrate convert` | peak memory | `kustomize` | ratio | growth |")
	fmt.Println("| --- | --- | --- | --- | --- | --- | --- |")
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
	version, nothing := &timing{commands: [][]string{{*migrate, "version"}}}, &timing{commands: [][]string{{*empty}}}
	if err := alternate(30, version, nothing); err != nil {
		return err
	}
	fmt.Printf("\n`migrate version` takes %.0f ms more than an empty Go program.\n", (version.best-nothing.best).Seconds()*1000)
	return nil
}

func (s shape) row(repo string, size int, smaller time.Duration) (time.Duration, error) {
	own := &timing{commands: [][]string{{*migrate, "convert", repo}}}
	peer := &timing{commands: [][]string{{*kustomize, "cfg", "cat", repo}}}
	if s.overlays > 0 {
		peer.commands = nil
		for n := range s.overlays {
			peer.commands = append(peer.commands, []string{*kustomize, "build", filepath.Join(repo, "clusters", fmt.Sprint("c", n))})
		}
	}
	if err := alternate(*runs, own, peer); err != nil {
		return 0, err
	}
	if own.stopped {
		return 0, fmt.Errorf("migrate takes more than %s on %s", timeLimit, repo)
	}
	over, under, growth := "", "", ""
	if peer.stopped {
		over, under = "over ", "under "
	}
	if smaller > 0 {
		growth = fmt.Sprintf("%.1f×", own.best.Seconds()/smaller.Seconds())
	}
	fmt.Printf("| %s | %d | %.2f s | %d MB | %s%.2f s | %s%.2f | %s |\n", s.name, size, own.best.Seconds(), own.peak/1e6,
		over, peer.best.Seconds(), under, own.best.Seconds()/peer.best.Seconds(), growth)
	return own.best, nil
}
