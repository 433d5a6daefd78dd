package render

import (
	"slices"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/fluxmodel"
	"fluxmigrate/internal/hazard"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleSchema = rules.Declare(rules.Rule{
		ID: "values-fail-schema", Severity: report.Warning, Harm: report.StopsRelease,
		Title: "The values do not fit the chart's values.schema.json",
		Why: "Flux v2's Helm refuses every upgrade until they do. Helm 2 never read that file, and the operator's Helm 3 " +
			"was more lenient and saw other nulls.",
		Remedy: "Correct the value, or from Flux 2.4 set upgrade.disableSchemaValidation and install.disableSchemaValidation.",
	})
	ruleSchemaUnchecked = rules.Declare(rules.Rule{
		ID: "schema-not-checked", Severity: report.Note,
		Title:  "The values were not checked against the chart's values.schema.json",
		Why:    "Flux v2's Helm checks them, and refuses the upgrade if they do not fit or if it cannot fetch what the schema refers to.",
		Remedy: "Run `helm template` with the release's values, and the Helm version of the target Flux.",
	})
	ruleRefused = rules.Declare(rules.Rule{
		ID: "post-render-fails", Severity: report.Warning, Harm: report.StopsRelease,
		Title: "Flux v2 cannot post-render the chart's output",
		Why: "helm-controller passes every manifest through Kustomize to label it, and from Flux 2.9 the hooks too. " +
			"The operator did not. Where Kustomize fails, so does every upgrade.",
		Remedy: "Correct the template, or the values that it prints. For a hook, set postRenderStrategy: nohooks.",
	})
	ruleHookFails = rules.Declare(rules.Rule{
		ID: "hook-without-name", Severity: report.Warning, Harm: report.StopsRelease,
		Title:  "An upgrade hook has no name",
		Why:    "Flux v2's Helm deletes a hook by its name, so every upgrade fails. Adopting the release is an upgrade.",
		Remedy: "Give the hook a metadata.name in the chart, or set upgrade.disableHooks if the release can do without its hooks.",
	})
	ruleRewritten = rules.Declare(rules.Rule{
		ID: "post-render-changes", Severity: report.Warning,
		Title: "Flux v2's post-rendering changes a value in the chart's output",
		Why: "Kustomize reads YAML 1.2 where Helm reads 1.1, so `yes` becomes a string and a date gains a time. " +
			"With Helm 4, a block of text that ends a document can lose its last line break.",
		Remedy: "In the template, write true or false, quote the date, or let a line follow the block.",
	})
)

// checkSchema reports what the later side's values.schema.json has to say.
func (c *check) checkSchema(now *rendering, is job) {
	violations := now.schema.Violations
	for _, reason := range now.schema.Unchecked {
		c.add(ruleSchemaUnchecked, "%s", reason)
		c.Unknown = true
	}
	switch {
	case len(violations) == 0:
	case len(is.missing) > 0:
		c.add(ruleSchemaUnchecked, "%s%s, which may correct that", firstFew(violations), is.lacking())
	default:
		c.change(ruleSchema, "%s", firstFew(violations))
		if !is.post.Target.Has(fluxapi.DisableSchemaValidation) {
			c.remedy("Correct the value. Only Flux " + fluxapi.DisableSchemaValidation.Since() + " has upgrade.disableSchemaValidation.")
		}
	}
}

// checkPostRendering reports what Kustomize refuses or changes. Package hazard names a repeated key more exactly, and
// a document that Helm cannot read either.
func (c *check) checkPostRendering(now *rendering, is job) {
	for _, r := range now.refusals {
		c.Changes = true
		if r.Cause != fluxmodel.RepeatedKey && (r.Cause != fluxmodel.Unreadable || r.Object != nil) {
			c.add(ruleRefused, "%s%s", describeRefusal(r), is.lacking())
		}
	}
	for _, hook := range now.failingHooks {
		c.change(ruleHookFails, "Helm cannot delete %s", hook)
	}
	for _, text := range now.rewrites {
		c.change(ruleRewritten, "%s", text)
	}
}

// refusesKey reports whether Kustomize meets a repeated key. It does not in a hook that is not post-rendered.
func (r *rendering) refusesKey(h hazard.Hazard) bool {
	return slices.ContainsFunc(r.refusals, func(refusal fluxmodel.Refusal) bool { return refusal.Template == h.Object.Template })
}

func describeRefusal(r fluxmodel.Refusal) string {
	subject := "a document"
	if kind := textAt(r.Object, "kind"); kind != "" {
		subject = "a " + kind
		if name := textAt(r.Object, "metadata", "name"); name != "" {
			subject = kind + " " + name
		}
	}
	if fluxmodel.HookEvents(r.Object) != nil {
		subject += ", a hook,"
	}
	return subject + " " + string(r.Cause) + inTemplate(r.Template)
}

// failures says why Helm or Kustomize ends an upgrade before it stores a revision, each as the object of "fails on".
func (r *rendering) failures() (texts []string) {
	for _, violation := range r.schema.Violations {
		texts = append(texts, "the chart's schema: "+violation)
	}
	for _, refusal := range r.refusals {
		texts = append(texts, "post-rendering: "+describeRefusal(refusal))
	}
	return texts
}
