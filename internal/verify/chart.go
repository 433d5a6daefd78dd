package verify

import (
	"cmp"
	"slices"
	"strings"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
)

// chart follows the release's references within one cluster, and compares what it finds.
func (p *pairCheck) chart(v clusterView) {
	release := p.is.Object
	spec := manifest.Get(release.Read(), "spec")
	holder, field, chart := release, []string{"spec", "chart", "spec"}, manifest.Get(spec, "chart", "spec")
	var source *inventory.Object
	if ref := manifest.Get(spec, "chartRef"); manifest.IsMap(ref) {
		source = p.resolve(v, release, []string{"spec", "chartRef"})
		if source != nil && source.ID.Kind == fluxapi.HelmChart {
			holder, field, chart = source, []string{"spec"}, manifest.Get(source.Read(), "spec")
		}
	} else if other := v.chartClash(release); other != nil {
		p.add(Sources, release, field, "its HelmChart gets the name that %s in %s needs", describe(other), fileOf(other))
	}
	if chart != nil {
		source = p.resolve(v, holder, append(slices.Clone(field), "sourceRef"))
	}
	var unknownKind error
	p.is, unknownKind = p.is.WithChart(chart, source)
	if source == nil {
		return
	}
	was, is, at := p.was.Chart, p.is.Chart, chartObjects{holder, field, source}
	if unknownKind != nil || was.Kind != is.Kind {
		p.chartDiffers(holder, at.field("sourceRef"), "chart source", strings.TrimSpace(was.Kind+" "+was.URL), is.Kind+" "+is.URL)
	} else {
		if was.Name != is.Name {
			p.chartDiffers(holder, at.field("chart"), "chart", was.Name, is.Name)
		}
		sourceKinds[is.Kind].compare(p, at)
	}
	p.credentials(source)
	p.layers()
}

// resolve returns the object that a reference names, or nil.
func (p *pairCheck) resolve(v clusterView, from *inventory.Object, field []string) *inventory.Object {
	ref := referenceIn(manifest.Get(from.Read(), field...), from)
	if ref.Kind == "" || ref.Name == "" { // That is reported as invalid.
		return nil
	}
	found := v.find(ref, from)
	if len(found) == 0 {
		p.missing(v, from, field, ref)
		return nil
	}
	if len(found) > 1 {
		p.add(Sources, found[1], nil, "it needs %s, which %s applies from both %s and %s", ref, v, fileOf(found[0]), fileOf(found[1]))
	}
	for _, o := range found {
		p.uses = append(p.uses, use{p.was.Object, o, p.was.Chart.Secret})
	}
	o := found[0]
	rejections, isNew := p.rejections[o]
	if !isNew {
		rejections = unserved(o, p.target)
	}
	for _, f := range rejections {
		p.add(Validity, o, f.field, "%s: %s", describe(o), f.message)
	}
	if isNew && p.byHand {
		compared := comparedInSources
		if p.was.Chart.Insecure {
			compared = append(slices.Clone(compared), "insecure")
		}
		p.newFieldsOf(o, compared)
	}
	if exemptionInV2(o.Read()).skipped && !exemptionInV2(p.is.Object.Read()).skipped && isNew {
		p.add(Sources, o, annotationsField, "it needs %s, which Flux v2 is told not to apply", ref)
	}
	if fluxmodel.IsTrue(o.Read(), "spec", "suspend") {
		p.add(Sources, o, []string{"spec", "suspend"}, "it needs %s, which is suspended", ref).Remedy = "Remove spec.suspend from it."
	}
	return o
}

// missing reports a source that the cluster does not get from this repository.
func (p *pairCheck) missing(v clusterView, from *inventory.Object, field []string, ref fluxmodel.Reference) {
	switch file := v.definedIn(ref); {
	case p.syncsFrom(from, ref):
		p.add(Unknown, from, field, "its chart is from %s, which the repository does not define", ref)
	case file != "":
		p.add(Sources, from, field, "it needs %s, which %s does not apply; %s defines it", ref, v, file)
	default:
		p.add(Sources, from, field, "it needs %s, which %s does not apply", ref, v)
	}
}

// definedIn returns the first file that defines a source for any cluster, or "".
func (s *sourceIndex) definedIn(ref fluxmodel.Reference) (first string) {
	for _, index := range s.clusters {
		for _, o := range index[ref] {
			first = min(cmp.Or(first, o.File()), o.File())
		}
	}
	return first
}

// syncsFrom reports whether an object is applied from a source that the repository does not define. That source then
// exists, or nothing is applied at all.
func (c *comparison) syncsFrom(o *inventory.Object, ref fluxmodel.Reference) bool {
	return c.sources.definedIn(ref) == "" && slices.ContainsFunc(c.later.Of(o).By, func(k *inventory.Object) bool {
		return referenceIn(manifest.Get(k.Read(), "spec", "sourceRef"), k) == ref
	})
}

// referenceIn reads a sourceRef or a chartRef of an object.
func referenceIn(n *manifest.Node, from *inventory.Object) fluxmodel.Reference {
	namespace := cmp.Or(manifest.Str(n, "namespace"), from.Namespace())
	return fluxmodel.Reference{Kind: manifest.Str(n, "kind"), Namespace: namespace, Name: manifest.Str(n, "name")}
}

func (p *pairCheck) chartDiffers(at *inventory.Object, field []string, what, was, is string) {
	format := "%s: was %s, is %s"
	if p.moved {
		format = "%s: movedCharts declares %s, and it is %s"
	}
	p.add(ChartSource, at, field, format, what, cmp.Or(rules.RedactURL(was), "unset"), cmp.Or(rules.RedactURL(is), "unset"))
}

func (p *pairCheck) credentials(source *inventory.Object) {
	was, is, field := p.was.Chart.Secret, p.is.Chart.Secret, []string{"spec", "secretRef"}
	copies := []string{was.Name, was.Namespace + "-" + was.Name, p.was.Object.Namespace() + "-" + was.Name}
	switch login := repourl.UserInfo(p.was.Chart.URL); {
	case was.Name != "" && was.Namespace == "" && is.Name != was.Name: // Only a move names a Secret without its namespace.
		p.add(Credentials, source, field, "movedCharts declares the Secret %s, which %s does not name", was.Name, describe(source))
	case was.Name != "" && is.Name == "":
		p.add(Credentials, source, field, "Git credentials: were in %s, and %s has none", was, describe(source))
	case was.Name != "" && !slices.Contains(copies, is.Name) && !p.byHand:
		p.add(Credentials, source, field, "Git credentials: were in %s, are in %s", was, is)
	case is.Name != "":
	case login != "" && login != repourl.UserInfo(p.is.Chart.URL):
		p.add(Credentials, source, field, "the URL held credentials, and %s has none", describe(source))
	case strings.HasPrefix(p.is.Chart.URL, "ssh://"):
		p.add(Credentials, source, field, "%s has no secretRef, which SSH needs even for a public repository", describe(source))
	}
}

// sharedCredentials finds a GitRepository that stands for charts which were fetched with different Secrets.
func sharedCredentials(uses []use) []Difference {
	var all []Difference
	first := map[*inventory.Object]fluxmodel.Reference{}
	for _, u := range uses {
		secret := u.secret
		if secret.Namespace == "" || u.source.ID.Kind != fluxapi.GitRepository {
			continue
		}
		if other, ok := first[u.source]; !ok {
			first[u.source] = secret
		} else if other != secret {
			n := recorder{subject: u.release}
			n.add(Credentials, u.source, specField("secretRef"),
				"Git credentials: were in %s, and %s also stands for %s", secret, describe(u.source), other)
			all = append(all, n.list...)
		}
	}
	return all
}
