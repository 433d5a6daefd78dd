package config

import (
	"reflect"
	"slices"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/subset"
)

// exemption is a setting by which a change could keep itself out of a report, or out of its exit code.
type exemption struct {
	key string
	// value points to the field.
	value any
}

func (c *Config) exemptions() []exemption {
	return []exemption{
		{"select", &c.Select}, {"exclude", &c.Exclude}, {"accept", &c.Accept}, {"clusters", &c.Clusters},
		{"leaveUndeployed", &c.LeaveUndeployed}, {"templates", &c.Templates},
		{"remoteBasesWithoutReleases", &c.RemoteBasesWithoutReleases},
		{"noNewLegacy", &c.NoNewLegacy}, {HandedOverKey, &c.HandedOver},
	}
}

// HandedOverKey names the clusters whose releases are handed over.
const HandedOverKey = "handedOver"

// readHandedOver takes a key with no value for an empty list, since that holds every cluster back.
func (c *Config) readHandedOver(key string, n *manifest.Node) error {
	err := option{value: &c.HandedOver, check: glob}.set(key, n)
	if c.HandedOver == nil {
		c.HandedOver = []string{}
	}
	return err
}

// ExemptingAs returns c with the exemptions of other: its selections, exclusions, acceptances, clusters and gates.
func (c Config) ExemptingAs(other Config) Config {
	others := other.exemptions()
	for i, e := range c.exemptions() {
		reflect.ValueOf(e.value).Elem().Set(reflect.ValueOf(others[i].value).Elem())
	}
	return c
}

// ExemptionKeys returns the keys in the file of what ExemptingAs takes.
func ExemptionKeys() (keys []string) {
	for _, e := range new(Config).exemptions() {
		keys = append(keys, e.key)
	}
	return keys
}

// SameKey reports whether two texts spell one key of the file.
func SameKey(a, b string) bool { return fold(a) == fold(b) }

// JoinClusters returns the clusters of base, with the paths and the clusters that another list adds to them.
func JoinClusters(base, other []Cluster) []Cluster {
	joined := slices.Clone(base)
	for _, c := range other {
		i := slices.IndexFunc(joined, func(own Cluster) bool {
			isSame := own.Name == c.Name && (len(own.Paths) == 0) == (len(c.Paths) == 0)
			sharesPath := slices.ContainsFunc(c.Paths, func(p string) bool { return slices.Contains(own.Paths, p) })
			return isSame && (sharesPath || !c.HasVariables()) // Patterns need no name of their own.
		})
		if i < 0 {
			joined = append(joined, c)
			continue
		}
		added := subset.Where(c.Paths, func(p string) bool { return !slices.Contains(joined[i].Paths, p) })
		c.Paths = slices.Concat(joined[i].Paths, added)
		joined[i] = c
	}
	return joined
}
