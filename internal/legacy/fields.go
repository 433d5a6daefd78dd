package legacy

import (
	"slices"
	"strings"
)

// field is one key of a legacy spec.
type field struct {
	key string
	// since and until are the generations that have it.
	since, until int
	// into points to where its value goes: a string, a bool, an optional bool or number, or the fields of a mapping.
	// It is nil for values and their sources, which have readers of their own.
	into any
}

func (s *Spec) fields() []field {
	c, r, t := &s.Chart, &s.Rollback, &s.Test
	return []field{
		{"releaseName", 1, 3, &s.ReleaseName},
		{"targetNamespace", 3, 3, &s.TargetNamespace},
		{"helmVersion", 3, 3, &s.HelmVersion},
		{"timeout", 2, 3, &s.Timeout},
		{"wait", 3, 3, &s.Wait},
		{"maxHistory", 3, 3, &s.MaxHistory},
		{"resetValues", 2, 3, &s.ResetValues},
		{"forceUpgrade", 2, 3, &s.ForceUpgrade},
		{"skipCRDs", 3, 3, &s.SkipCRDs},
		{"disableOpenAPIValidation", 3, 3, &s.DisableOpenAPIValidation},
		{"chartGitPath", 1, 1, &c.GitPath},
		{"chart", 2, 3, []field{
			{"repository", 2, 3, &c.Repository},
			{"name", 2, 3, &c.Name},
			{"version", 2, 3, &c.Version},
			{"chartPullSecret", 2, 3, []field{{"name", 2, 3, &c.PullSecret}}},
			{"git", 2, 3, &c.Git},
			{"ref", 2, 3, &c.Ref},
			{"path", 2, 3, &c.Path},
			{"secretRef", 3, 3, []field{{"name", 3, 3, &c.SecretName}, {"namespace", 3, 3, &c.SecretNamespace}}},
			{"skipDepUpdate", 2, 3, &c.SkipDepUpdate},
		}},
		{"rollback", 2, 3, []field{
			{"enable", 2, 3, &r.Enable},
			{"retry", 3, 3, &r.Retry},
			{"maxRetries", 3, 3, &r.MaxRetries},
			{"wait", 2, 3, &r.Wait},
			{"timeout", 2, 3, &r.Timeout},
			{"disableHooks", 2, 3, &r.DisableHooks},
			{"force", 2, 3, &r.Force},
			{"recreate", 2, 3, &r.Recreate},
		}},
		{"test", 3, 3, []field{
			{"enable", 3, 3, &t.Enable},
			{"ignoreFailures", 3, 3, &t.IgnoreFailures},
			{"timeout", 3, 3, &t.Timeout},
			{"cleanup", 3, 3, &t.Cleanup},
		}},
		{"valueFileSecrets", 1, 3, nil},
		{"valuesFrom", 2, 3, nil},
		{"values", 1, 3, nil},
	}
}

// fields returns those of an item of valuesFrom, each filling v.
func (v *ValuesRef) fields() []field {
	// The second generation ignored the namespace. It is read anyway: its author meant another object.
	object := []field{{"name", 2, 3, &v.Name}, {"namespace", 2, 3, &v.Namespace}, {"key", 2, 3, &v.Key}, {"optional", 2, 3, &v.Optional}}
	return []field{
		{string(ConfigMap), 2, 3, object},
		{string(Secret), 2, 3, object},
		{string(URL), 2, 3, []field{{"url", 2, 3, &v.URL}, {"optional", 2, 3, &v.Optional}}},
		{string(ChartFile), 2, 3, []field{{"path", 2, 3, &v.Path}, {"optional", 2, 3, &v.Optional}}},
	}
}

// Paths lists every field of a generation that holds a value, as in "rollback.enable" or "valuesFrom.secretKeyRef.key".
func Paths(generation int) []string {
	var paths []string
	var walk func(prefix []string, fields []field)
	walk = func(prefix []string, fields []field) {
		for _, f := range fields {
			path := slices.Concat(prefix, []string{f.key})
			children, isMap := f.into.([]field)
			switch {
			case generation < f.since || generation > f.until:
			case isMap:
				walk(path, children)
			case f.key == "valuesFrom":
				walk(path, new(ValuesRef).fields())
			case f.key == "valueFileSecrets":
				paths = append(paths, "valueFileSecrets.name")
			default:
				paths = append(paths, strings.Join(path, "."))
			}
		}
	}
	walk(nil, new(Spec).fields())
	return paths
}
