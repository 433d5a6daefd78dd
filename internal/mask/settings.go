package mask

import (
	"strings"

	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
)

// vocabulary has the keys that may be shown with their scalars, at any depth. A key that is missing is merely left out.
type vocabulary struct {
	keys map[string]bool
	// belowSpec, unless it is nil, has the only keys that may be shown right below a spec.
	belowSpec map[string]bool
}

func keysOf(lists ...string) map[string]bool {
	v := map[string]bool{}
	for key := range strings.FieldsSeq(strings.Join(lists, " ")) {
		v[key] = true
	}
	return v
}

const (
	identityKeys = `<< $patch apiVersion kind items metadata name namespace labels annotations spec`
	workloadKeys = `template jobTemplate containers initContainers image`
	// releaseSpecKeys are those right below the spec of a release of either Flux, or of its chart.
	releaseSpecKeys = `<< $patch releaseName targetNamespace helmVersion timeout wait maxHistory resetValues forceUpgrade skipCRDs
		disableOpenAPIValidation chartGitPath chart version rollback test valueFileSecrets valuesFrom interval chartRef sourceRef
		reconcileStrategy valuesFiles valuesFile ignoreMissingValuesFiles verify storageNamespace dependsOn serviceAccountName suspend
		install upgrade uninstall waitStrategy postRenderStrategy driftDetection postRenderers kubeConfig`
	legacyKeys = `repository chartPullSecret git ref path secretRef skipDepUpdate enable retry maxRetries disableHooks force recreate
		ignoreFailures cleanup configMapKeyRef secretKeyRef externalSourceRef chartFileRef key optional url`
	releaseKeys = `remediation retries remediateLastFailure ignoreTestFailures strategy crds createNamespace replace disableWait
		disableWaitForJobs disableSchemaValidation disableTakeOwnership preserveValues cleanupOnFail keepHistory serverSideApply mode
		valuesKey targetPath kustomize`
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
	ofFlux = &vocabulary{keys: keysOf(
		identityKeys, releaseSpecKeys, legacyKeys, releaseKeys, sourceKeys, syncKeys, imageKeys, kustomizeKeys,
	)}
	// In a release, any other key below spec is most often a value that is not indented enough, such as `key` or `url`.
	ofRelease   = &vocabulary{keys: ofFlux.keys, belowSpec: keysOf(releaseSpecKeys)}
	ofAnyObject = &vocabulary{keys: keysOf(identityKeys, workloadKeys)}
	// valueKeys may be shown, and what they hold may not.
	valueKeys = keysOf(`values data stringData binaryData literals substitute value status`)
)

// vocabularyFor is nil for a document that is no object, such as a file of values.
func vocabularyFor(file string, root *manifest.Node) *vocabulary {
	id := manifest.IDOf(root)
	switch {
	case fluxapi.IsLegacy(id), fluxapi.IsRelease(id):
		return ofRelease
	case fluxapi.IsToolkit(id), id.Group() == "kustomize.config.k8s.io", id.APIVersion == "builtin":
		return ofFlux
	case overlay.IsKustomization(file):
		return ofFlux
	case id.APIVersion != "" && id.Kind != "":
		return ofAnyObject
	}
	return nil
}

// has takes a key of the mapping that lies under parent.
func (v *vocabulary) has(parent, key string) bool {
	switch parent {
	case "labels":
		return true
	case "annotations":
		domain, _, _ := strings.Cut(key, "/")
		return strings.HasSuffix(domain, "fluxcd.io") || domain == "flux.weave.works"
	case "spec":
		if v.belowSpec != nil {
			return v.belowSpec[key]
		}
	}
	return v.keys[key]
}
