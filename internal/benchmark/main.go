// Benchmark times whole commands on generated repositories, beside the kustomize binary, and prints two Markdown tables.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

var (
	migrate   = flag.String("migrate", "bin/migrate", "the binary to measure")
	kustomize = flag.String("kustomize", "bin/kustomize", "the binary to compare with")
	empty     = flag.String("empty", "bin/empty", "a Go program that does nothing")
	runs      = flag.Int("runs", 3, "how often each command runs; the fastest counts")
	only      = flag.String("only", "", "only shapes whose name holds this")
	shrink    = flag.Int("shrink", 1, "divide every size by this, for a quick trial")
	keep      = flag.String("generate", "", "only write the repositories, into this folder")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

// benchmark holds the targets that have been measured so far.
type benchmark struct {
	root    string
	targets []target
	// growth is that of the shape that grows most.
	growth target
}

// target is a figure with its limit.
type target struct {
	what, unit   string
	limit, value float64
}

func run() (err error) {
	for _, program := range []*string{migrate, kustomize, empty} { // They run in other folders.
		if *program, err = filepath.Abs(*program); err != nil {
			return err
		}
	}
	b := &benchmark{root: *keep}
	if b.root == "" {
		if b.root, err = os.MkdirTemp("", "migrate-benchmark"); err != nil {
			return err
		}
		defer os.RemoveAll(b.root)
		fmt.Println("| repository | size | command | clock | processor | peak memory | processor for a tenth | growth |")
		fmt.Println("| --- | --- | --- | --- | --- | --- | --- | --- |")
	}
	for _, s := range shapes {
		if !strings.Contains(s.name, *only) {
			continue
		}
		if err := b.measure(s); err != nil {
			return err
		}
	}
	if *keep != "" {
		return nil
	}
	version, nothing := migrateIn(".", "version"), &timing{program: *empty, commands: []string{""}}
	if err := alternate(30, version, nothing); err != nil {
		return err
	}
	start := target{"`migrate version`, beyond an empty Go program", " ms", 50, (version.clock - nothing.clock).Seconds() * 1000}
	printTargets(append(b.targets, b.growth, start))
	return nil
}

// measure prints a shape's row, and notes the targets that speak of it.
func (b *benchmark) measure(s shape) error {
	size := s.size / *shrink
	smallDir, err := s.generate(b.root, size/10)
	if err != nil {
		return err
	}
	dir, err := s.generate(b.root, size)
	if err != nil || *keep != "" {
		return err
	}
	small, large := migrateIn(smallDir, s.command), migrateIn(dir, s.command)
	peer, wave := &timing{program: *kustomize, dir: dir, commands: s.peer}, &timing{program: *migrate, dir: dir}
	if s.name == twentyOverlays {
		wave.commands = []string{"convert --for-cluster " + overlayDir(0)}
	}
	if err := alternate(*runs, small, large, peer, wave); err != nil {
		return err
	}
	growth := ratio(large.processor, small.processor)
	fmt.Printf("| %s | %d | `%s` | %.2f s | %.2f s | %d MB | %.2f s | %.1f× |\n",
		s.name, size, s.command, large.clock.Seconds(), large.processor.Seconds(), large.peak/1e6, small.processor.Seconds(), growth)
	if growth > b.growth.value {
		b.growth = target{fmt.Sprintf("growth, at its worst: `%s` of %s", s.command, s.name), "×", 12, growth}
	}
	switch {
	case s.name == plain:
		b.compare("plain, against `kustomize cfg cat`", 0.6, large, peer)
		b.targets = append(b.targets, target{"plain, peak memory", " MB", 300, float64(large.peak) / 1e6})
		return b.measureSince(dir)
	case s.peer != nil:
		b.compare(s.name+", against one `kustomize build` of each overlay", 1.5, large, peer)
	}
	if wave.commands != nil {
		b.compare("`convert --for-cluster` for one of 20 overlays, against a whole run", 1, wave, large)
	}
	return nil
}

func (b *benchmark) measureSince(dir string) error {
	if err := committed(dir); err != nil {
		return err
	}
	if err := changeOneRelease(dir); err != nil {
		return err
	}
	since, whole := migrateIn(dir, "inspect --since HEAD"), migrateIn(dir, "inspect")
	if err := alternate(*runs, since, whole); err != nil {
		return err
	}
	b.compare("`inspect --since` with one changed file of plain, against a whole run", 0.3, since, whole)
	return nil
}

func (b *benchmark) compare(what string, limit float64, own, other *timing) {
	what += fmt.Sprintf(" (%.2f s and %.2f s)", own.clock.Seconds(), other.clock.Seconds())
	b.targets = append(b.targets, target{what, "×", limit, ratio(own.clock, other.clock)})
}

func printTargets(targets []target) {
	fmt.Println("\n| work | measured | target | state |\n| --- | --- | --- | --- |")
	for _, t := range targets {
		state := "met"
		if t.value > t.limit {
			state = "missed"
		}
		fmt.Printf("| %s | %.3g%s | %g%s | %s |\n", t.what, t.value, t.unit, t.limit, t.unit, state)
	}
}
