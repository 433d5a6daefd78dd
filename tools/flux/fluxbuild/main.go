// Fluxbuild prints what Flux v2 would apply for the GitRepositories and Kustomizations in a file, using Flux's own
// ignore rules, generator and substitution. Each object gets the label that names its Kustomization.
//
//	fluxbuild REPOSITORY FILE
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fluxcd/pkg/artifact/storage"
	"github.com/fluxcd/pkg/kustomize"
	"github.com/fluxcd/pkg/sourceignore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "fluxbuild:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New("give a repository's folder, and a file of sync objects")
	}
	repository, err := filepath.Abs(args[0])
	if err != nil {
		return err
	}
	file, err := os.Open(args[1])
	if err != nil {
		return err
	}
	defer file.Close()
	ignores := map[string]string{}
	for decoder := yaml.NewYAMLOrJSONDecoder(file, 4096); ; {
		var o unstructured.Unstructured
		if err := decoder.Decode(&o.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch o.GetKind() {
		case "GitRepository":
			ignores[o.GetName()] = text(o, "spec", "ignore")
		case "Kustomization":
			ignore, known := ignores[text(o, "spec", "sourceRef", "name")]
			if !known {
				return fmt.Errorf("%s: its source does not come before it", o.GetName())
			}
			if err := build(repository, ignore, o); err != nil {
				return fmt.Errorf("%s: %w", o.GetName(), err)
			}
		}
	}
}

func text(o unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func build(repository, ignore string, k unstructured.Unstructured) error {
	root, err := os.MkdirTemp("", "fluxbuild")
	if err != nil {
		return err
	}
	defer os.RemoveAll(root)
	if err := copyArtifact(repository, ignore, root); err != nil {
		return err
	}
	dir := filepath.Join(root, text(k, "spec", "path"))
	if _, err := kustomize.NewGenerator(root, k).WriteFile(dir); err != nil {
		return err
	}
	built, err := kustomize.SecureBuild(root, dir, false)
	if err != nil {
		return err
	}
	for _, r := range built.Resources() {
		if postBuild, _, _ := unstructured.NestedMap(k.Object, "spec", "postBuild"); postBuild != nil {
			// A dry run leaves out substituteFrom, which needs a cluster.
			_, err := kustomize.SubstituteVariables(context.Background(), nil, k, r, kustomize.SubstituteWithDryRun(true),
				kustomize.SubstituteWithStrict(true), kustomize.SubstituteWithAlways(postBuild["substituteStrategy"] == "Always"))
			if err != nil {
				return err
			}
		}
		labels := r.GetLabels()
		labels["kustomize.toolkit.fluxcd.io/name"] = k.GetName()
		if err := r.SetLabels(labels); err != nil {
			return err
		}
		fmt.Print("---\n", r.MustYaml())
	}
	return nil
}

// copyArtifact copies the files that source-controller would archive: regular ones that no rule leaves out.
func copyArtifact(from, ignore, to string) error {
	domain := strings.Split(from, string(filepath.Separator))
	patterns, err := sourceignore.LoadIgnorePatterns(from, domain)
	if err != nil {
		return err
	}
	ignored := storage.SourceIgnoreFilter(append(patterns, sourceignore.ReadPatterns(strings.NewReader(ignore), domain)...), domain)
	return filepath.Walk(from, func(name string, info fs.FileInfo, err error) error {
		if err != nil || !info.Mode().IsRegular() || ignored(name, info) {
			return err
		}
		content, err := os.ReadFile(name)
		if err != nil {
			return err
		}
		target := filepath.Join(to, strings.TrimPrefix(name, from))
		return errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, content, 0o600))
	})
}
