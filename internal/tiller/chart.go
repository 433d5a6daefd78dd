package tiller

import (
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/chart"
	hapi "k8s.io/helm/pkg/proto/hapi/chart"
	"sigs.k8s.io/yaml"
)

// maxNesting limits the subcharts within subcharts.
const maxNesting = 16

// chart leaves out subcharts unless the Decoder is Whole, as Helm v3 never stores them. Their output is in the
// manifest, and their defaults are in the parent's values.
func (d *Decoder) chart(old *hapi.Chart, depth int) (*chart.Chart, error) {
	m := old.Metadata
	c := &chart.Chart{Metadata: &chart.Metadata{
		Name: m.Name, Home: m.Home, Sources: m.Sources, Version: m.Version, Description: m.Description,
		Keywords: m.Keywords, Icon: m.Icon, APIVersion: m.ApiVersion, Condition: m.Condition, Tags: m.Tags,
		AppVersion: m.AppVersion, Deprecated: m.Deprecated, Annotations: m.Annotations, KubeVersion: m.KubeVersion,
		Type: "application",
	}}
	if m.ApiVersion == "" {
		c.Metadata.APIVersion = chart.APIVersionV1
	}
	for _, person := range m.Maintainers {
		c.Metadata.Maintainers = append(c.Metadata.Maintainers,
			&chart.Maintainer{Name: person.GetName(), Email: person.GetEmail(), URL: person.GetUrl()})
	}
	for _, template := range old.Templates {
		c.Templates = append(c.Templates, &chart.File{Name: template.GetName(), Data: template.GetData()})
	}
	for _, file := range old.Files {
		c.Files = append(c.Files, &chart.File{Name: file.GetTypeUrl(), Data: file.GetValue()})
		loadRequirements(c, file.GetTypeUrl(), file.GetValue())
	}
	var err error
	if c.Values, err = d.values(old.GetValues().GetRaw()); err != nil {
		return nil, fmt.Errorf("its chart's values %w", err)
	}
	if !d.Whole {
		return c, nil
	}
	c.Raw = []*chart.File{{Name: "values.yaml", Data: []byte(old.GetValues().GetRaw())}}
	for _, dependency := range old.Dependencies {
		if dependency.GetMetadata() == nil || depth == maxNesting {
			return nil, errors.New("a subchart has no metadata, or the subcharts nest too deeply")
		}
		sub, err := d.chart(dependency, depth+1)
		if err != nil {
			return nil, err
		}
		c.AddDependency(sub)
	}
	return c, nil
}

// loadRequirements fills the fields that Helm v3's loader fills from these files. One that does not parse stays a
// plain file: no upgrade or rollback reads the fields.
func loadRequirements(c *chart.Chart, name string, data []byte) {
	if name != "requirements.yaml" && name != "requirements.lock" {
		return
	}
	var lock chart.Lock
	if yaml.Unmarshal(data, &lock) != nil || slices.Contains(lock.Dependencies, nil) {
		return
	}
	if name == "requirements.lock" {
		c.Lock = &lock
	} else {
		c.Metadata.Dependencies = lock.Dependencies
	}
}
