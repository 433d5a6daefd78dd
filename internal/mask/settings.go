package mask

import (
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
)

// vocabulary has the keys that may be shown with their scalars, at any depth. A key that is missing is merely left out.
type vocabulary map[string]bool

func vocabularyOf(lists ...string) vocabulary {
	v := vocabulary{}
	for key := range strings.FieldsSeq(strings.Join(lists, " ")) {
		v[key] = true
	}
	return v
}

const (
	identityKeys = `<< $patch apiVersion kind items metadata name namespace labels annotations spec`
	workloadKeys = `template jobTemplate containers initContainers image`
	legacyKeys   = `releaseName targetNamespace helmVersion timeout wait maxHistory resetValues forceUpgrade skipCRDs
		disableOpenAPIValidation chartGitPath chart repository version chartPullSecret git ref path secretRef skipDepUpdate rollback
		enable retry maxRetries disableHooks force recreate test ignoreFailures cleanup valueFileSecrets valuesFrom configMapKeyRef
		secretKeyRef externalSourceRef chartFileRef key optional url`
	releaseKeys = `interval chartRef sourceRef reconcileStrategy valuesFiles valuesFile ignoreMissingValuesFiles storageNamespace
		dependsOn serviceAccountName suspend install upgrade uninstall remediation retries remediateLastFailure ignoreTestFailures
		strategy crds createNamespace replace disableWait disableWaitForJobs disableSchemaValidation disableTakeOwnership preserveValues
		cleanupOnFail keepHistory serverSideApply waitStrategy postRenderStrategy driftDetection mode valuesKey targetPath
		postRenderers kustomize kubeConfig`
	sourceKeys = `type provider insecure passCredentials certSecretRef branch tag semver commit digest recurseSubmodules ignore
		verify verification gitImplementation layerSelector mediaType operation`
	syncKeys  = `prune retryInterval decryption postBuild substituteFrom healthChecks deletionPolicy`
	imageKeys = `image imageRepositoryRef policy range alphabetical numerical order filterTags pattern extract exclusionList
		checkout push author email signingKey update`
	kustomizeKeys = `resources bases components patches patchesStrategicMerge patchesJson6902 transformers generators configurations
		target group labelSelector annotationSelector options allowNameChange allowKindChange namePrefix nameSuffix images newName
		newTag configMapGenerator secretGenerator generatorOptions disableNameSuffixHash behavior files envs replacements source
		targets select reject fieldPath fieldPaths create nameReference fieldSpecs paths`
)

var (
	ofFlux      = vocabularyOf(identityKeys, legacyKeys, releaseKeys, sourceKeys, syncKeys, imageKeys, kustomizeKeys)
	ofAnyObject = vocabularyOf(identityKeys, workloadKeys)
	// valueKeys may be shown, and what they hold may not.
	valueKeys = vocabularyOf(`values data stringData binaryData literals substitute value status`)
)

// vocabularyFor is nil for a document that is no object, such as a file of values.
func vocabularyFor(file string, root *manifest.Node) vocabulary {
	id := manifest.IDOf(root)
	switch {
	case fluxapi.IsLegacy(id), fluxapi.IsToolkit(id), id.Group() == "kustomize.config.k8s.io", id.APIVersion == "builtin":
		return ofFlux
	case overlay.IsKustomization(file):
		return ofFlux
	case id.APIVersion != "" && id.Kind != "":
		return ofAnyObject
	}
	return nil
}

// has takes a key of the mapping that lies under parent.
func (v vocabulary) has(parent, key string) bool {
	switch parent {
	case "labels":
		return true
	case "annotations":
		domain, _, _ := strings.Cut(key, "/")
		return strings.HasSuffix(domain, "fluxcd.io") || domain == "flux.weave.works"
	}
	return v[key]
}
