package releases

import (
	"slices"
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/suggest"
	"fluxmigrate/report"
)

var (
	wrongType = rules.Declare(rules.Rule{
		ID: "wrong-type", Severity: report.Blocker,
		Title:  "A field has the wrong type",
		Why:    "The operator could not read this manifest, so what runs in the cluster is something else, or nothing.",
		Remedy: "Correct the field to what runs in the cluster, and convert again.",
	})
	unquotedNumber = rules.Declare(rules.Rule{
		ID: "unquoted-version", Severity: report.Warning,
		Title: "A version is a number",
		Why: "The operator refused a number here, so the cluster may run an earlier state of this manifest. " +
			"Flux v2 gets it as a string.",
		Remedy: "Check with `helm list` that this version is the one that runs.",
	})
	unknownField = rules.Declare(rules.Rule{
		ID: "unknown-field", Severity: report.Warning,
		Title:  "The operator ignored a field",
		Why:    "It never had an effect, and gets none: Flux v2 would refuse it, so it becomes a comment.",
		Remedy: "If it should take effect, correct it in the legacy release first, or add its Flux v2 form after the hand-over.",
	})
	unknownAPI = rules.Declare(rules.Rule{
		ID: "unknown-api-version", Severity: report.Blocker,
		Title:  "No operator served this apiVersion and kind",
		Why:    "No cluster accepts the object, so its fields have no known meaning.",
		Remedy: "Correct the apiVersion, most likely to helm.fluxcd.io/v1, or delete the document.",
	})
	encrypted = rules.Declare(rules.Rule{
		ID: "sops-encrypted", Severity: report.Blocker,
		Title:  "A release is in a file encrypted with SOPS",
		Why:    "Any edit breaks the file's MAC, and then nothing in it can be decrypted.",
		Remedy: "Decrypt the file, convert it, and encrypt it again. Flux v2 needs apiVersion, kind and metadata in plain text.",
	})
	otherRepository = rules.Declare(rules.Rule{
		ID: "in-submodule", Severity: report.Blocker,
		Title:  "A release is defined in another Git repository",
		Why:    "A change to a submodule cannot be part of this repository's commit, and other repositories may use it.",
		Remedy: "Copy the base into this repository, and convert again.",
	})
	excludedFile = rules.Declare(rules.Rule{
		ID: "in-excluded-path", Severity: report.Blocker,
		Title:  "An overlay builds a release from an excluded file",
		Why:    "The overlay needs the file, so it was read. Excluded files are never edited, so the release stays as it is.",
		Remedy: "Take the file out of --exclude, or exclude the overlay too if no cluster uses it.",
	})
	// RepeatedKey and Respelled are also raised where --sync edits other manifests.
	RepeatedKey = rules.Declare(rules.Rule{
		ID: "repeated-key", Severity: report.Warning, First: true,
		Title:  "A manifest repeats a key",
		Why:    "Flux v1 took the last, and Flux v2 would reject the file. The earlier one becomes a comment; the two are not merged.",
		Remedy: "Delete the earlier one, or merge it into the last if both were meant.",
	})
	// Respelled is for a scalar that is written anew.
	Respelled = rules.Declare(rules.Rule{
		ID: "respelled-scalar", Severity: report.Note,
		Title: "A value is spelled anew to keep its meaning",
		Why: "Flux v1 read `yes`, `no`, `on` and `off` as booleans and dates as text. Flux v2 does the opposite, " +
			"and refuses a number as a key.",
		Remedy: "Nothing, unless the word was meant as a string: then quote it.",
	})
	changedMeaning = rules.Declare(rules.Rule{
		ID: "yaml-meaning-changes", Severity: report.Warning,
		Title: "Flux v2 reads a key differently",
		Why: "The text is left as it is, so the chart gets other values than it got from Flux v1, " +
			"though likely the ones that were meant.",
		Remedy: "Compare with `helm get values`, and write what the chart should get.",
	})
	exported = rules.Declare(rules.Rule{
		ID: "cluster-export", Severity: report.Note,
		Title:  "A release was exported from a cluster",
		Why:    "Its status and what the server and fluxd added are dropped, so that it can be applied as a new object.",
		Remedy: "Nothing.",
	})
)

func checkUnknownAPI(x *index, o *inventory.Object) {
	if o.Origin.File == nil || !x.repo.WithinPaths(o) {
		return
	}
	file, line := o.Position()
	switch {
	case fluxapi.IsLegacyGroup(strings.ToLower(o.ID.Group())),
		strings.HasSuffix(o.ID.Kind, fluxapi.HelmRelease) && hasLegacyChart(o.Origin.Node):
		x.report(unknownAPI.At(file, line, "%s is a %s of apiVersion %q", o.ID, o.ID.Kind, o.ID.APIVersion))
	case strings.Contains(o.ID.APIVersion+o.ID.Kind, "ENC[") && manifest.Get(o.Origin.Node, "spec", "chart") != nil:
		x.report(encrypted.At(file, line, "even its kind is encrypted, but it has a spec.chart"))
	}
}

func hasLegacyChart(n *manifest.Node) bool {
	spec := manifest.Get(n, "spec")
	return manifest.Str(spec, "chart", "repository")+manifest.Str(spec, "chart", "git")+manifest.Str(spec, "chartGitPath") != ""
}

var problemRules = map[legacy.ProblemKind]*rules.Rule{
	legacy.Ignored: unknownField, legacy.WrongType: wrongType, legacy.Unquoted: unquotedNumber,
}

// checkDocuments raises the findings about how a release is written.
func checkDocuments(repo *inventory.Repository, r *release) {
	checkOverlay(r)
	for _, doc := range r.documents {
		if edit.IsEncrypted(doc.file) {
			r.addAt(doc.file.Path, doc.line(doc.node.Line), encrypted, "the file has a sops section")
			return
		}
		if repo.Tree.IsNested(doc.file.Path) && !slices.Contains(repo.Paths, doc.file.Path) {
			r.addAt(doc.file.Path, doc.line(doc.node.Line), otherRepository, "the file is in a submodule")
		}
		if r.Overlay != nil && repo.Excludes(doc.file.Path) {
			r.addAt(doc.file.Path, doc.line(doc.node.Line), excludedFile, "the overlay %s needs this file", r.Overlay.Root.Dir)
		}
		if !doc.isJSON() {
			checkDialect(r, doc)
		}
	}
	for _, problem := range r.spec.Problems {
		r.add(problemRules[problem.Kind], inSpec(problem.Path...), "%s", problem.Message)
	}
	if manifest.Get(r.Origin.Node, "status") != nil || manifest.Get(r.Origin.Node, "metadata", "uid") != nil {
		r.add(exported, nil, "status and server-set metadata are dropped")
	}
}

var objectKeys = []string{"apiVersion", "kind", "metadata", "spec", "status", "$patch"}

// metadataKeys are the fields of Kubernetes' ObjectMeta, and Kustomize's directive.
var metadataKeys = append([]string{
	"name", "generateName", "namespace", "labels", "annotations", "finalizers", "ownerReferences", "$patch",
}, serverMetadata...)

// unknownMetadata returns the keys of a document's metadata that the API server dropped.
func unknownMetadata(doc *manifest.Node) []manifest.Field {
	fields := slices.Clone(manifest.Fields(manifest.Get(doc, "metadata")))
	return slices.DeleteFunc(fields, func(f manifest.Field) bool { return slices.Contains(metadataKeys, f.Key.Value) })
}

// checkDialect reports what Flux v1 and Flux v2 read differently in one document.
func checkDialect(r *release, doc document) {
	file := doc.file.Path
	var dialect manifest.Dialect
	if !manifest.ReadsAlike(doc.node) {
		dialect = manifest.Respell(manifest.Copy(doc.node))
	}
	for _, f := range dialect.Overridden {
		r.addAt(file, doc.line(f.Key.Line), RepeatedKey, "%q is set again further down", f.Key.Value)
	}
	for _, n := range dialect.Respelled {
		if n.Tag == "!!bool" {
			r.addAt(file, doc.line(n.Line), Respelled, "a word becomes true or false")
		} else {
			r.addAt(file, doc.line(n.Line), Respelled, "a date or key is quoted")
		}
	}
	for _, key := range dialect.BooleanKeys {
		r.addAt(file, doc.line(key.Line), changedMeaning, `Flux v1 turned the key %s into "true" or "false"`, key.Value)
	}
	for _, key := range dialect.BeforeMerge {
		r.addAt(file, doc.line(key.Line), changedMeaning, "under Flux v1 the `<<` below overrode %q; now the key wins", key.Value)
	}
	for _, f := range manifest.Fields(doc.node) {
		if manifest.HasSOPS(doc.node) {
			r.addAt(file, doc.line(doc.node.Line), encrypted, "the file has a sops section")
		} else if !slices.Contains(objectKeys, f.Key.Value) {
			r.addAt(file, doc.line(f.Key.Line), unknownField, "%s is not a field of the object; it may belong under spec", f.Key.Value)
		}
	}
	for _, f := range unknownMetadata(doc.node) {
		r.addAt(file, doc.line(f.Key.Line), unknownField, "metadata.%s is not a field of any object%s",
			f.Key.Value, suggest.Hint(f.Key.Value, metadataKeys))
	}
}
