package packing

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
)

// maxFile is source-controller's default for --helm-chart-file-max-size.
const maxFile = 5 << 20

// CheckSize returns a Failure for a file of a chart's folder that is too large for the packer.
func (p Packer) CheckSize(name string, size int) error {
	if !p.IsFlux() || size <= maxFile {
		return nil
	}
	return &Failure{
		Cause:  fmt.Sprintf("%s is larger than source-controller's limit of %d MiB", name, maxFile>>20),
		Remedy: "List the file in .helmignore, or make it smaller.",
	}
}

// CheckValuesFiles returns a Failure if source-controller cannot put valuesFiles in the place of a chart's own.
func CheckValuesFiles(c *chart.Chart) error {
	if slices.ContainsFunc(c.Raw, func(f *chart.File) bool { return f.Name == chartutil.ValuesfileName }) {
		return nil
	}
	return &Failure{
		Cause:  "valuesFiles needs a values.yaml to overwrite, and the chart has none",
		Remedy: "Add an empty values.yaml to the chart, or commit the other file as a ConfigMap and name that in valuesFrom.",
	}
}

// Role is what a file of a chart is for.
type Role int

// The roles, from the least effect on a running release to the most.
const (
	// Data is read only through .Files.
	Data Role = iota
	// Setup is read by Helm, and makes no object of the release: crds/ and the schema.
	Setup
	// Rendering decides the release's objects.
	Rendering
)

// RoleOf takes a file's path in a chart.
func RoleOf(name string) Role {
	switch top, rest, _ := strings.Cut(name, "/"); top {
	case "charts":
		if strings.HasPrefix(rest, ".") || strings.HasPrefix(rest, "_") || path.Ext(rest) == ".prov" {
			return Data
		}
		if _, inner, isFolder := strings.Cut(rest, "/"); isFolder {
			return RoleOf(inner)
		}
		return Rendering
	case "templates":
		if path.Base(name) == "NOTES.txt" {
			return Data
		}
		return Rendering
	case "Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock", "values.yaml":
		return Rendering
	case "crds", "values.schema.json", ".helmignore":
		return Setup
	}
	return Data
}

// ReadsFiles reports whether a chart or one of its subcharts mentions .Files, in a template or in values for tpl.
func ReadsFiles(c *chart.Chart) bool {
	return slices.ContainsFunc(c.Dependencies(), ReadsFiles) || slices.ContainsFunc(c.Raw, func(f *chart.File) bool {
		isTemplate := strings.HasPrefix(f.Name, "templates/") || f.Name == chartutil.ValuesfileName
		return isTemplate && bytes.Contains(f.Data, []byte(".Files"))
	})
}
