//go:build e2e

package e2e

import (
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"fluxmigrate/internal/peertest"
)

type schema = apiextensionsv1.JSONSchemaProps

// olderCRD says how a CRD of Flux 0.41 differs from that of Flux 2.9.
type olderCRD struct {
	controller, version string
	requires            []string
	// lacks has paths, and has has the schema for each path. A path passes through a list without a step of its own.
	lacks string
	has   map[string]schema
}

var (
	text    = schema{Type: "string"}
	objects = schema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{
		Schema: &schema{Type: "object", XPreserveUnknownFields: new(true)},
	}}
)

// olderCRDs are not derived from package fluxapi, so that they can show its mistakes.
var olderCRDs = []olderCRD{
	{
		controller: "helm-controller", version: "v2beta1", requires: []string{"chart", "interval"},
		lacks: `spec.chart.metadata spec.chart.spec.ignoreMissingValuesFiles spec.chartRef spec.commonMetadata spec.dependsOn.readyExpr
			spec.driftDetection spec.healthCheckExprs spec.kubeConfig.configMapRef spec.persistentClient spec.postRenderStrategy
			spec.install.disableSchemaValidation spec.install.disableTakeOwnership spec.install.serverSideApply spec.install.strategy
			spec.upgrade.disableSchemaValidation spec.upgrade.disableTakeOwnership spec.upgrade.serverSideApply spec.upgrade.strategy
			spec.upgrade.chartNameChangeStrategy spec.rollback.serverSideApply spec.test.filters spec.uninstall.deletionPropagation
			spec.valuesFrom.literal spec.waitStrategy
			status.history status.inventory status.lastAttemptedConfigDigest status.lastAttemptedGeneration
			status.lastAttemptedReleaseAction status.lastAttemptedReleaseActionDuration status.lastAttemptedRevisionDigest
			status.lastHandledForceAt status.lastHandledResetAt status.observedCommonMetadataDigest
			status.observedPostRenderersDigest status.storageNamespace`,
		has: map[string]schema{
			"spec.chart.spec.valuesFile":                         text,
			"spec.postRenderers.kustomize.patchesJson6902":       objects,
			"spec.postRenderers.kustomize.patchesStrategicMerge": objects,
			"status.lastAppliedRevision":                         text,
		},
	},
	{
		controller: "kustomize-controller", version: "v1beta2", requires: []string{"interval", "prune", "sourceRef"},
		lacks: `spec.buildMetadata spec.commonMetadata spec.decryption.serviceAccountName spec.deletionPolicy spec.dependsOn.readyExpr
			spec.healthCheckExprs spec.ignore spec.ignoreMissingComponents spec.kubeConfig.configMapRef spec.namePrefix spec.nameSuffix
			spec.postBuild.substituteStrategy status.history status.lastAppliedOriginRevision`,
		has: map[string]schema{"spec.patchesJson6902": objects, "spec.patchesStrategicMerge": objects, "spec.validation": text},
	},
}

// oldCRDs returns Flux 0.41's CRDs. Those of the sources are source-controller 0.36's own, and the others are derived.
func (w *world) oldCRDs() []*apiextensionsv1.CustomResourceDefinition {
	crds := w.readCRDs(peertest.CRDPath(w.t, "flux-0.41", "source-controller"))
	for _, older := range olderCRDs {
		crd := w.readCRDs(peertest.CRDPath(w.t, "flux", older.controller))[0]
		crd.Spec.Versions[0].Name = older.version
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
		for path := range strings.FieldsSeq(older.lacks) {
			fields, name := parentOf(root, path)
			delete(fields, name)
		}
		for path, field := range older.has {
			fields, name := parentOf(root, path)
			fields[name] = field
		}
		spec := root.Properties["spec"]
		spec.Required = older.requires
		root.Properties["spec"] = spec
		dropValidationRules(root)
		crds = append(crds, crd)
	}
	return crds
}

// parentOf returns the fields beside the one at a path, and its name.
func parentOf(s *schema, path string) (map[string]schema, string) {
	if s.Items != nil {
		s = s.Items.Schema
	}
	name, rest, deeper := strings.Cut(path, ".")
	if deeper {
		return parentOf(new(s.Properties[name]), rest)
	}
	return s.Properties, name
}

// dropValidationRules removes the rules in CEL, which came later and name later fields.
func dropValidationRules(s *schema) {
	s.XValidations = nil
	if s.Items != nil {
		dropValidationRules(s.Items.Schema)
	}
	for name, field := range s.Properties {
		dropValidationRules(&field)
		s.Properties[name] = field
	}
}
