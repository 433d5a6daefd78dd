package releases

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
	"fluxmigrate/report"
)

var (
	valuesFromURL = rules.Declare(rules.Rule{
		ID: "values-from-url", Severity: report.Blocker,
		Title: "Values come from a URL",
		Why:   "Flux v2 reads values only from ConfigMaps and Secrets, and the release would be upgraded without these.",
		Remedy: "Add --localize-values, " +
			"or commit the content as a ConfigMap in the release's namespace and list that at the same position.",
	})
	valuesElsewhere = rules.Declare(rules.Rule{
		ID: "values-from-other-namespace", Severity: report.Blocker,
		Title: "Values come from another namespace",
		Why:   "Flux v2 reads values only from the HelmRelease's own namespace.",
		Remedy: "Copy the object into the release's namespace, and remove `namespace` from the reference. " +
			"For a ConfigMap in the repository, --localize-values does that. --drop-values-namespace lists the copies to make.",
	})
	chartFileBlocked = rules.Declare(rules.Rule{
		ID: "chart-file-no-equivalent", Severity: report.Blocker,
		Title:  "A chartFileRef cannot become valuesFiles",
		Why:    "valuesFiles ranks below every Secret and ConfigMap, and its files are either all optional or all required.",
		Remedy: "Commit the file as a ConfigMap, and list that at the same position.",
	})
	chartFilePackaged = rules.Declare(rules.Rule{
		ID: "chart-file-never-read", Severity: report.Blocker,
		Title: "A release needs a file from inside a packaged chart",
		Why:   "The operator cannot read one, so this manifest never deployed. The cluster runs an earlier state of it, or nothing.",
		Remedy: "Remove the chartFileRef and convert again. To use the file, then list it in the chart's valuesFiles, " +
			"after values.yaml.",
	})
	chartFileSkipped = rules.Declare(rules.Rule{
		ID: "chart-file-skipped", Severity: report.Warning,
		Title:  "An optional chartFileRef never had an effect",
		Why:    "The operator cannot read a file inside a packaged chart and skipped it, so using it now would change the release.",
		Remedy: "If it should take effect, list it in the chart's valuesFiles, after values.yaml, once the hand-over is done.",
	})
	chartFileConverted = rules.Declare(rules.Rule{
		ID: "chart-file-converted", Severity: report.Warning,
		Title: "A chartFileRef becomes valuesFiles",
		Why: "valuesFiles replaces the chart's defaults, so the list starts with the chart's own values.yaml. " +
			"It also adds to the chart's version.",
		Remedy: "Flux v2 builds the chart only if it has a values.yaml. If it has none, add an empty values.yaml to the chart, " +
			"or commit the other file as a ConfigMap and name that in valuesFrom.",
	})
	optionalValues = rules.Declare(rules.Rule{
		ID: "optional-values", Severity: report.Note,
		Title: "Optional values are forgiven less",
		Why: "The operator skipped an optional source that held bad YAML or lacked the key. Flux v2 fails on the first, " +
			"and before 2.2 on the second.",
		Remedy: "Check that the source parses.",
	})
	valuesNotInGit = rules.Declare(rules.Rule{
		ID: "values-not-in-git", Severity: report.Warning,
		Title:  "A release can run with values that are not in Git",
		Why:    "Helm reused the values of earlier revisions, so only the stored release shows what runs.",
		Remedy: "Compare `helm get values` with the manifest, and commit what is missing before the hand-over.",
	})
	valuesList = rules.Declare(rules.Rule{
		ID: "values-list", Severity: report.Warning,
		Title:  "A list of values becomes a mapping",
		Why:    "The first operators made each name one top-level key, dots included, and each value a string. That is kept.",
		Remedy: "Check that the chart reads those keys.",
	})
)

var objectKinds = map[legacy.RefKind]string{legacy.ConfigMap: "ConfigMap", legacy.Secret: "Secret"}

// valuesFromSettings carries over where values come from, in the same order.
func valuesFromSettings(spec *legacy.Spec, s settings) {
	refs := manifest.Seq()
	for _, ref := range spec.ValuesFrom {
		if kind := objectKinds[ref.Kind]; kind != "" {
			item := manifest.Map(
				manifest.StringPair("kind", kind), manifest.StringPair("name", ref.Name), manifest.StringPair("valuesKey", ref.Key))
			if ref.Optional {
				manifest.Set(item, "optional", manifest.Bool(true))
			}
			refs.Content = append(refs.Content, item)
		}
	}
	if len(refs.Content) > 0 {
		s["valuesFrom"] = refs
	}
}

func chartFiles(spec *legacy.Spec) []legacy.ValuesRef {
	return subset.Where(spec.ValuesFrom, func(ref legacy.ValuesRef) bool { return ref.Kind == legacy.ChartFile })
}

// valuesFiles lists a Git chart's files from the repository's root.
func valuesFiles(spec *legacy.Spec, chart string, s settings) {
	files := chartFiles(spec)
	if len(files) == 0 || !wasInGit(spec) {
		return
	}
	names := []string{path.Join(chart, "values.yaml")}
	for _, ref := range files {
		names = append(names, path.Join(chart, ref.Path))
	}
	list := manifest.Seq()
	for _, name := range slices.Compact(names) { // A file that comes again after another overrides it, and so stays.
		list.Content = append(list.Content, manifest.String(name))
	}
	s["chart.spec.valuesFiles"] = list
	s.flag("chart.spec.ignoreMissingValuesFiles", files[0].Optional)
}

func checkValues(opt *options, r *release) {
	objectSeen := false
	for _, ref := range r.spec.ValuesFrom {
		where := inSpec(ref.List, strconv.Itoa(ref.Index))
		switch ref.Kind {
		case legacy.URL:
			objectSeen = objectSeen || opt.repo.Config.LocalizeValues
			checkUnreachable(opt.repo, r, ref, where)
		case legacy.ChartFile:
			checkChartFile(opt, r, ref, where, objectSeen)
		default:
			objectSeen = true
			if isElsewhere(r, ref) {
				checkUnreachable(opt.repo, r, ref, where)
			} else if ref.Optional {
				r.add(optionalValues, where, "%s %s is optional", objectKinds[ref.Kind], ref.Name)
			}
		}
	}
	switch spec := r.spec; {
	case spec.Generation == 3 && legacy.IsFalse(spec.ResetValues):
		r.add(valuesNotInGit, inSpec("resetValues"),
			"resetValues: false becomes upgrade.preserveValues, so it can run with values that are not in Git")
	case spec.Generation < 3 && !r.hasValues && len(spec.ValuesFrom) == 0 && !legacy.IsTrue(spec.ResetValues):
		r.add(valuesNotInGit, nil, "it has no values, so Tiller reused any earlier ones; Flux v2 resets them")
	}
	if manifest.IsSeq(r.spec.Values) && len(r.documents) > 1 {
		r.add(unsupportedPatch, inSpec("values"), "its values are a list, and it is patched").Remedy =
			"Write the values as a mapping, and convert again."
	} else if manifest.IsSeq(r.spec.Values) {
		r.add(valuesList, inSpec("values"), "values is a list of names and values")
	}
}

func checkChartFile(opt *options, r *release, ref legacy.ValuesRef, where fieldPath, afterObject bool) {
	switch {
	case checkMovedFile(r, ref, where):
	case !wasInGit(r.spec) && ref.Optional:
		r.add(chartFileSkipped, where, "the operator skipped %s, so it is dropped", ref.Path)
	case !wasInGit(r.spec):
		r.add(chartFilePackaged, where,
			"the operator cannot read %s from a packaged chart, so this never deployed; valuesFiles can", ref.Path)
	case afterObject:
		r.add(chartFileBlocked, where, "%s overrides a Secret or ConfigMap, and in valuesFiles it would not", ref.Path)
	case ref.Optional != chartFiles(r.spec)[0].Optional:
		r.add(chartFileBlocked, where, "some of its files are optional and some are not")
	case ref.Optional && !opt.target.Has(fluxapi.OptionalValuesFiles):
		r.add(chartFileBlocked, where, "%s is optional, which needs Flux %s", ref.Path, fluxapi.OptionalValuesFiles.Since())
	case strings.HasPrefix(path.Join(chartPath(r, r.spec), ref.Path), ".."):
		r.add(chartFileBlocked, where, "%s is outside the Git repository", ref.Path)
	default:
		r.add(chartFileConverted, where, "%s follows the chart's values.yaml", ref.Path)
	}
}

// rewriteValuesList turns the earliest form of values into the mapping that the operator made of it.
func rewriteValuesList(spec *manifest.Node) {
	list := manifest.Get(spec, "values")
	if !manifest.IsSeq(list) || manifest.Str(list, "$patch") != "" {
		return
	}
	values := manifest.Map()
	for _, item := range list.Content {
		if name := strings.TrimSpace(manifest.Str(item, "name")); name != "" {
			manifest.Set(values, name, manifest.String(strings.TrimSpace(manifest.Str(item, "value"))))
		}
	}
	manifest.Set(spec, "values", values)
}

// reshapeValuesFrom returns the wanted list, made as far as possible from the items that a legacy spec has.
func reshapeValuesFrom(d *manifest.Draft, spec, wanted *manifest.Node) *manifest.Node {
	var old []*manifest.Node
	list := manifest.Seq()
	for _, key := range []string{"valueFileSecrets", "valuesFrom"} {
		if own := manifest.Open(spec, key); manifest.IsSeq(own) && len(own.Content) > 0 {
			for i := range own.Content {
				if item := manifest.OpenAt(own, i); manifest.IsMap(item) {
					old = append(old, item)
				}
			}
			list = own
		}
	}
	list.Content, list.Anchor = nil, ""
	for _, want := range wanted.Content {
		i := slices.IndexFunc(old, func(item *manifest.Node) bool {
			kind, inner := refOf(item)
			return objectKinds[kind] == manifest.Str(want, "kind") && manifest.Str(inner, "name") == manifest.Str(want, "name")
		})
		if i < 0 {
			list.Content = append(list.Content, manifest.Copy(want))
			continue
		}
		list.Content = append(list.Content, reshapeRef(d, old[i], want))
		old = slices.Delete(old, i, i+1)
	}
	return list
}

// refOf returns the kind of object that a legacy item reads, and the mapping that names it.
func refOf(item *manifest.Node) (legacy.RefKind, *manifest.Node) {
	for _, key := range []legacy.RefKind{legacy.ConfigMap, legacy.Secret} {
		if inner := manifest.Open(item, string(key)); manifest.IsMap(inner) {
			return key, inner
		}
	}
	if manifest.Index(item, "kind") >= 0 { // Flux v2's form, which the operator ignored.
		return "", nil
	}
	return legacy.Secret, item
}

func reshapeRef(d *manifest.Draft, item, want *manifest.Node) *manifest.Node {
	kind, inner := refOf(item)
	reshaped := manifest.Map()
	for _, f := range manifest.Fields(want) {
		var old manifest.Field
		switch f.Key.Value {
		case "kind":
			old.Key = manifest.Take(item, string(kind)).Key
		case "valuesKey":
			old = manifest.Take(inner, "key")
		default:
			old = manifest.Take(inner, f.Key.Value)
		}
		key := cmp.Or(old.Key, manifest.String(""))
		key.Value = f.Key.Value
		reshaped.Content = append(reshaped.Content, key, manifest.Reuse(old.Value, manifest.Copy(f.Value)))
	}
	for _, f := range slices.Concat(manifest.Fields(item), manifest.Fields(inner)) {
		if inner == item || !slices.Contains([]string{"namespace", "optional", "key"}, f.Key.Value) {
			d.Disable(f.Key)
		}
	}
	item.Content, item.Anchor = reshaped.Content, ""
	return item
}
