package tiller

import (
	"errors"
	"fmt"
	"regexp"

	"google.golang.org/protobuf/types/known/timestamppb"
	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	hapi "k8s.io/helm/pkg/proto/hapi/release"
	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/manifest"
)

var statuses = map[hapi.Status_Code]release.Status{
	hapi.Status_UNKNOWN:          release.StatusUnknown,
	hapi.Status_DEPLOYED:         release.StatusDeployed,
	hapi.Status_DELETED:          release.StatusUninstalled,
	hapi.Status_SUPERSEDED:       release.StatusSuperseded,
	hapi.Status_FAILED:           release.StatusFailed,
	hapi.Status_DELETING:         release.StatusUninstalling,
	hapi.Status_PENDING_INSTALL:  release.StatusPendingInstall,
	hapi.Status_PENDING_UPGRADE:  release.StatusPendingUpgrade,
	hapi.Status_PENDING_ROLLBACK: release.StatusPendingRollback,
}

// Status returns Helm v3's word for a record's STATUS label.
func Status(label string) release.Status {
	return statuses[hapi.Status_Code(hapi.Status_Code_value[label])]
}

func (d *Decoder) release(old *hapi.Release) (*release.Release, error) {
	switch {
	case old.Name == "" || old.Version < 1:
		return nil, errors.New("it has no release name or no revision")
	case old.GetInfo().GetStatus() == nil:
		return nil, errors.New("it has no status")
	case old.GetChart().GetMetadata() == nil:
		return nil, errors.New("it has no chart")
	}
	status, known := statuses[old.Info.Status.Code]
	if !known {
		return nil, fmt.Errorf("it has the unknown status %d", old.Info.Status.Code)
	}
	var c clock
	rel := &release.Release{
		Name: old.Name, Namespace: old.Namespace, Version: int(old.Version), Manifest: old.Manifest,
		Info: &release.Info{
			FirstDeployed: c.time(old.Info.FirstDeployed), LastDeployed: c.time(old.Info.LastDeployed),
			Deleted: c.time(old.Info.Deleted), Description: old.Info.Description,
			Status: status, Notes: old.Info.Status.Notes,
		},
	}
	var err error
	if rel.Config, err = d.values(old.GetConfig().GetRaw()); err != nil {
		return nil, fmt.Errorf("the values given to it %w", err)
	}
	if rel.Chart, err = d.chart(old.Chart, 0); err != nil {
		return nil, err
	}
	for _, hook := range old.Hooks {
		mapped, err := mapHook(hook, old.Info.Status.LastTestSuiteRun, &c)
		if err != nil {
			return nil, err
		}
		rel.Hooks = append(rel.Hooks, mapped)
	}
	if c.invalid {
		return nil, errors.New("it has a time that is out of range")
	}
	return rel, nil
}

// clock maps times, and remembers whether JSON could not hold one.
type clock struct{ invalid bool }

func (c *clock) time(t *timestamppb.Timestamp) helmtime.Time {
	if t == nil {
		return helmtime.Time{}
	}
	c.invalid = c.invalid || !t.IsValid()
	return helmtime.Time{Time: t.AsTime()}
}

var errorLine = regexp.MustCompile(`line \d+`)

// values parses as Tiller did when it rendered: YAML 1.1, the last of repeated keys, and numbers as float64.
func (d *Decoder) values(raw string) (map[string]any, error) {
	if values, ok := d.parsed[raw]; ok {
		return values, nil
	}
	if manifest.AliasesPassLimit(raw) {
		return nil, errors.New("have aliases that expand past the limit")
	}
	var values map[string]any
	if err := yaml.Unmarshal([]byte(raw), &values); err != nil {
		// The parser's own words can quote a secret.
		if line := errorLine.FindString(err.Error()); line != "" {
			return nil, fmt.Errorf("are not valid YAML at %s", line)
		}
		return nil, errors.New("are not a YAML map that JSON can hold")
	}
	if d.parsed == nil {
		d.parsed = map[string]map[string]any{}
	}
	d.parsed[raw] = values
	return values, nil
}
