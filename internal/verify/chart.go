package verify

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
)

// chart follows the release's references within one cluster, and compares what it finds.
func (j *judge) chart(v view) {
	release := j.is.Object
	spec := manifest.Get(release.Read(), "spec")
	holder, field, chart := release, []string{"spec", "chart", "spec"}, manifest.Get(spec, "chart", "spec")
	var source *inventory.Object
	if ref := manifest.Get(spec, "chartRef"); manifest.IsMap(ref) {
		source = j.resolve(v, release, []string{"spec", "chartRef"})
		if source != nil && source.ID.Kind == fluxapi.HelmChart {
			holder, field, chart = source, []string{"spec"}, manifest.Get(source.Read(), "spec")
		}
	} else if other := v.chartClash(release); other != nil {
		j.add(Sources, release, field, "its HelmChart gets the name that %s in %s needs", describe(other), fileOf(other))
	}
	if chart != nil {
		source = j.resolve(v, holder, append(slices.Clone(field), "sourceRef"))
	}
	if j.is = j.is.withChart(chart, source); source == nil {
		return
	}
	j.origin(holder, field, source)
	j.credentials(source)
	j.layers()
}

// resolve returns the object that a reference names, or nil.
func (j *judge) resolve(v view, from *inventory.Object, field []string) *inventory.Object {
	n := manifest.Get(from.Read(), field...)
	ref := reference{manifest.Str(n, "kind"), cmp.Or(manifest.Str(n, "namespace"), from.Namespace()), manifest.Str(n, "name")}
	found := v.find(ref, from)
	if len(found) == 0 {
		j.add(Sources, from, field, "it needs %s, which %s does not apply", ref, v)
		return nil
	}
	if len(found) > 1 {
		j.add(Sources, found[1], nil, "it needs %s, which %s applies from both %s and %s", ref, v, fileOf(found[0]), fileOf(found[1]))
	}
	for _, o := range found {
		j.uses = append(j.uses, use{j.was.Object, o, j.was.Chart.secret})
	}
	o := found[0]
	faults, isNew := j.faults[o]
	if !isNew {
		faults = unserved(o, j.target)
	}
	for _, f := range faults {
		j.add(Validity, o, f.field, "%s: %s", describe(o), f.message)
	}
	if honouredByV2(o.Read()).skipped && !honouredByV2(j.is.Object.Read()).skipped && isNew {
		j.add(Sources, o, []string{"metadata", "annotations"}, "it needs %s, which Flux v2 is told not to apply", ref)
	}
	if boolAt(o.Read(), "spec", "suspend") {
		j.add(Sources, o, []string{"spec", "suspend"}, "it needs %s, which is suspended", ref)
	}
	return o
}

func (j *judge) origin(holder *inventory.Object, field []string, source *inventory.Object) {
	was, is := j.was.Chart, j.is.Chart
	differs := func(at *inventory.Object, field []string, what, was, is string) {
		j.add(ChartSource, at, field, "%s: was %s, is %s", what, cmp.Or(rules.RedactURL(was), "unset"), cmp.Or(rules.RedactURL(is), "unset"))
	}
	inChart := func(key string) []string { return append(slices.Clone(field), key) }
	if was.Kind != is.Kind {
		differs(holder, inChart("sourceRef"), "chart source", strings.TrimSpace(was.Kind+" "+was.URL), is.Kind+" "+is.URL)
		return
	}
	if was.Name != is.Name {
		differs(holder, inChart("chart"), "chart", was.Name, is.Name)
	}
	if was.Kind == fluxapi.HelmRepository {
		if helmAddress(was.URL) != helmAddress(is.URL) {
			differs(source, []string{"spec", "url"}, "chart repository", was.URL, is.URL)
		}
		if oci := strings.HasPrefix(is.URL, "oci://"); oci != (manifest.Str(source.Read(), "spec", "type") == "oci") {
			j.add(ChartSource, source, []string{"spec", "type"}, "the type of %s does not fit its URL", describe(source))
		}
		if !j.sameVersion() {
			differs(holder, inChart("version"), "chart version", was.Version, is.Version)
		}
		return
	}
	// A FluxHelmRelease names no repository, so without the operator's settings any may be right.
	if was.URL != "" {
		if gitAddress(was.URL) != gitAddress(is.URL) && (!j.byHand || inventory.RepositoryKey(was.URL) != inventory.RepositoryKey(is.URL)) {
			differs(source, []string{"spec", "url"}, "Git repository", was.URL, is.URL)
		}
		if !sameRef(was.Ref, is.Ref) {
			differs(source, []string{"spec", "ref"}, "Git ref", was.Ref, is.Ref)
		}
	}
	if !is.FollowsCommits && !fullHash.MatchString(is.Ref) {
		j.add(FollowsCommits, holder, inChart("reconcileStrategy"), "a commit to the chart upgrades the release: was true, is false (reconcileStrategy)")
	}
}

// sameVersion allows for Kustomize, which may respell a version that was written as a number.
func (j *judge) sameVersion() bool {
	if j.was.Chart.Version == j.is.Chart.Version {
		return true
	}
	if j.was.Object.Built == nil {
		return false
	}
	number, err := strconv.ParseFloat(j.is.Chart.Version, 64)
	return err == nil && manifest.Data(manifest.Get(j.was.Object.Read(), "spec", "chart", "version")) == number
}

func (j *judge) credentials(source *inventory.Object) {
	was, is, field := j.was.Chart.secret, j.is.Chart.secret, []string{"spec", "secretRef"}
	copies := []string{was.name, was.namespace + "-" + was.name, j.was.Object.Namespace() + "-" + was.name}
	switch login := userInfo(j.was.Chart.URL); {
	case was.name != "" && is.name == "":
		j.add(Credentials, source, field, "Git credentials: were in %s, and %s has none", was, describe(source))
	case was.name != "" && !slices.Contains(copies, is.name) && !j.byHand:
		j.add(Credentials, source, field, "Git credentials: were in %s, are in %s", was, is)
	case is.name != "":
	case login != "" && login != userInfo(j.is.Chart.URL):
		j.add(Credentials, source, field, "the URL held credentials, and %s has none", describe(source))
	case strings.HasPrefix(j.is.Chart.URL, "ssh://"):
		j.add(Credentials, source, field, "%s has no secretRef, which SSH needs even for a public repository", describe(source))
	}
}

// sharedCredentials finds a GitRepository that stands for charts which were fetched with different Secrets.
func sharedCredentials(uses []use) []Difference {
	var all []Difference
	first := map[*inventory.Object]reference{}
	for _, u := range uses {
		secret := u.secret
		if secret.name == "" || u.source.ID.Kind != fluxapi.GitRepository {
			continue
		}
		if other, ok := first[u.source]; !ok {
			first[u.source] = secret
		} else if other != secret {
			n := notes{subject: u.release}
			n.add(Credentials, u.source, []string{"spec", "secretRef"}, "Git credentials: were in %s, and %s also stands for %s", secret, describe(u.source), other)
			all = append(all, n.list...)
		}
	}
	return all
}

func (j *judge) layers() {
	if was, is := j.effectiveLayers(j.was), j.effectiveLayers(j.is); !slices.Equal(j.withCopies(was, is), is) {
		j.add(ValueSources, j.is.Object, specField("valuesFrom"), "value sources, weakest first: were %s; are %s", j.listLayers(was), j.listLayers(is))
	}
}

// chartDefaults stands for the chart's own values.yaml, wherever the chart is.
var chartDefaults = Layer{Kind: ChartFile}

// effectiveLayers puts the chart's defaults in their place. Where the tree holds the chart, it settles which of the
// chart's files exist, so that it no longer matters whether they are optional.
func (j *judge) effectiveLayers(r Release) []Layer {
	files, defaults := j.before.Tree, defaultsFile
	local := r.Chart.Kind == fluxapi.GitRepository && files.IsFile(path.Join(r.Chart.Name, "Chart.yaml"))
	if r.Chart.Kind == fluxapi.GitRepository {
		defaults = path.Join(r.Chart.Name, defaultsFile)
	}
	var layers []Layer
	if !r.Chart.ReplacesDefaults && (!local || files.Exists(defaults)) {
		layers = append(layers, chartDefaults)
	}
	for _, l := range r.Layers {
		if l.Kind == ChartFile {
			if local && l.Optional && !files.Exists(l.Name) {
				continue
			}
			if l.Optional = l.Optional && !local; l.Name == defaults && (!local || files.Exists(defaults)) {
				l = chartDefaults
			}
		}
		layers = append(layers, l)
	}
	return slices.Compact(layers)
}

func (j *judge) listLayers(layers []Layer) string {
	var texts []string
	for _, l := range layers {
		text := l.Kind + " " + rules.RedactURL(l.Name)
		if l == chartDefaults {
			text = "the chart's defaults"
		}
		if l.Namespace != "" && (l.Namespace != j.was.Object.Namespace() || l.Namespace != j.is.Object.Namespace()) {
			text = fmt.Sprintf("%s %s/%s", l.Kind, l.Namespace, l.Name)
		}
		if l.Key != "" && l.Key != defaultsFile {
			text += " key " + l.Key
		}
		if l.TargetPath != "" {
			text += " into " + l.TargetPath
		}
		if l.Optional {
			text += " (optional)"
		}
		texts = append(texts, text)
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}
