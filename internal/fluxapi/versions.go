package fluxapi

// Feature is something that one version of Flux v2 has and another lacks. Code asks Target.Has, and never compares versions.
type Feature string

// The features that the versions differ in.
const (
	// ChartRef: a HelmRelease can name a HelmChart in spec.chartRef.
	ChartRef Feature = "chartRef"
	// OptionalValuesFiles: a chart can have spec.ignoreMissingValuesFiles.
	OptionalValuesFiles Feature = "optional values files"
	// OptionalInterval: a HelmRepository needs no spec.interval.
	OptionalInterval Feature = "optional interval"
	// ShortensReleaseName: a Helm name that helm-controller composes is shortened to 53 characters.
	ShortensReleaseName Feature = "shortened release name"
	// UpgradeCreatesCRDs: unless told otherwise, an upgrade creates the chart's CRDs that are missing.
	UpgradeCreatesCRDs Feature = "upgrade creates CRDs"
	// KeepsReleaseOnNewSettings: a change to a HelmRelease that leaves chart and values alone causes no upgrade.
	KeepsReleaseOnNewSettings Feature = "no upgrade for new settings"
	// UnlocksPendingReleases: helm-controller marks a pending revision as failed, and upgrades from there.
	UnlocksPendingReleases Feature = "unlocks pending releases"
	// TakesOwnership: Helm takes over objects that exist already and belong to no release.
	TakesOwnership Feature = "takes ownership"
	// DisableTakeOwnership: a HelmRelease can turn TakesOwnership off.
	DisableTakeOwnership Feature = "disableTakeOwnership"
	// RollbackRecreates: rollback.recreate restarts pods.
	RollbackRecreates Feature = "rollback.recreate"
	// TargetPathChangesInline: a valuesFrom entry with a targetPath can overwrite an inline value.
	TargetPathChangesInline Feature = "targetPath overwrites inline values"
	// DisableSchemaValidation: a HelmRelease can turn off the check of its values against values.schema.json.
	DisableSchemaValidation Feature = "disableSchemaValidation"
	// WaitsWithKstatus: unless spec.waitStrategy says otherwise, Helm waits for the status of objects of every kind.
	WaitsWithKstatus Feature = "waits with kstatus"
	// InstallsServerSide: unless told otherwise, an install uses server-side apply, and so do the upgrades that follow it.
	InstallsServerSide Feature = "installs with server-side apply"
	// PostRendersHooks: unless spec.postRenderStrategy says otherwise, hooks pass through Kustomize with the manifest.
	PostRendersHooks Feature = "post-renders hooks"
	// StrictSubstitution: unless a feature gate says otherwise, a postBuild variable that is not set fails the Kustomization.
	StrictSubstitution Feature = "strict substitution"
	// MergesImageEntries: a Kustomization's entry for an image keeps the other fields of the kustomization.yaml's entry.
	MergesImageEntries Feature = "merges image entries"
	// PatchKeepsNulls: a merge patch leaves the other fields of an object alone where they are `null` or `~`.
	PatchKeepsNulls Feature = "patch keeps nulls"
	// SecondPatchQuotesNulls: a second merge patch turns such a null into the text "null".
	SecondPatchQuotesNulls Feature = "second patch quotes nulls"
	// InsecureRegistries: an ImageRepository can have spec.insecure.
	InsecureRegistries Feature = "insecure registries"
	// CertSecretRef: a HelmRepository has a Secret of its own for certificates. Before, they went beside the login.
	CertSecretRef Feature = "certSecretRef" //nolint:gosec // It is the name of a field.
	// DotInChartName: a chart from a Helm repository can have a dot in its name.
	DotInChartName Feature = "dot in a chart's name"
	// RangesTakeLeadingZeros: a chart's version range matches versions such as 21.03.7.
	RangesTakeLeadingZeros Feature = "chart ranges take leading zeros"
	// StrictImageSemver: an image policy skips versions with leading zeros.
	StrictImageSemver Feature = "strict semver for images"
)

// version is a minor version of Flux v2, as what it changes from the one before.
type version struct {
	Target
	// helmController is the first minor version of helm-controller that it ships.
	helmController string
	// helm is the Helm in its last patch release. It is "" if that is not known to differ from the row before.
	helm string
	// addsAPIs holds each kind's new API versions, oldest first.
	addsAPIs map[string][]string
	// dropsAPIs holds the API versions that it no longer serves for any kind.
	dropsAPIs []string
	// addsFields holds each kind's new fields of the spec. Today's Go types have them even in the older API versions.
	addsFields map[string][]string
	gains      []Feature
	loses      []Feature
}

// versions is all that the project knows of how Flux's versions differ, oldest first. A new target is one more row.
var versions = []version{
	{
		Target: Target{Name: "0.41", Kubernetes: "1.20"}, helmController: "0.31", helm: "3.11.1",
		addsAPIs: map[string][]string{
			HelmRelease: {"v2beta1"}, Kustomization: {"v1beta1", "v1beta2"},
			HelmChart: {"v1beta1", "v1beta2"}, HelmRepository: {"v1beta1", "v1beta2"}, GitRepository: {"v1beta1", "v1beta2"},
			ImageRepository: {"v1beta1", "v1beta2"}, ImagePolicy: {"v1beta1", "v1beta2"}, ImageUpdateAutomation: {"v1beta1"},
		},
		gains: []Feature{RollbackRecreates, StrictImageSemver},
	},
	{
		Target: Target{Name: "2.0", Kubernetes: "1.24"}, helmController: "0.32", helm: "3.12.1",
		addsAPIs:   map[string][]string{GitRepository: {"v1"}, Kustomization: {"v1"}},
		addsFields: map[string][]string{HelmRelease: {"chart.metadata", "persistentClient", "uninstall.deletionPropagation"}},
		gains:      []Feature{PatchKeepsNulls, SecondPatchQuotesNulls},
	},
	{
		Target: Target{Name: "2.1", Kubernetes: "1.25"}, helmController: "0.36", helm: "3.12.3",
		addsFields: map[string][]string{HelmRepository: {"certSecretRef"}, GitRepository: {"proxySecretRef"}},
		gains:      []Feature{CertSecretRef},
	},
	{
		Target: Target{Name: "2.2", Kubernetes: "1.26"}, helmController: "0.37", helm: "3.13.3",
		addsAPIs:   map[string][]string{HelmRelease: {"v2beta2"}},
		addsFields: map[string][]string{HelmRelease: {"driftDetection", "test.filters"}, HelmRepository: {"insecure"}},
		gains: []Feature{
			OptionalInterval, ShortensReleaseName, UpgradeCreatesCRDs, InsecureRegistries,
			KeepsReleaseOnNewSettings, UnlocksPendingReleases,
		},
	},
	{
		Target: Target{Name: "2.3", Kubernetes: "1.28"}, helmController: "1.0", helm: "3.14.4",
		addsAPIs: map[string][]string{HelmRelease: {"v2"}, HelmChart: {"v1"}, HelmRepository: {"v1"}, ImageUpdateAutomation: {"v1beta2"}},
		addsFields: map[string][]string{
			HelmRelease: {"chartRef", "chart.spec.ignoreMissingValuesFiles"}, HelmChart: {"ignoreMissingValuesFiles"},
		},
		gains: []Feature{ChartRef, OptionalValuesFiles, DotInChartName},
		loses: []Feature{SecondPatchQuotesNulls},
	},
	{
		Target: Target{Name: "2.4", Kubernetes: "1.28"}, helmController: "1.1", helm: "3.16.1",
		addsFields: map[string][]string{
			HelmRelease: {"install.disableSchemaValidation", "upgrade.disableSchemaValidation"}, GitRepository: {"provider"},
		},
		gains: []Feature{TakesOwnership, TargetPathChangesInline, DisableSchemaValidation},
	},
	{
		Target: Target{Name: "2.5", Kubernetes: "1.30"}, helmController: "1.2", helm: "3.17.1",
		addsFields: map[string][]string{HelmRelease: {"install.disableTakeOwnership", "upgrade.disableTakeOwnership"}},
		gains:      []Feature{DisableTakeOwnership},
	},
	{
		Target: Target{Name: "2.6", Kubernetes: "1.31"}, helmController: "1.3", helm: "3.17.3",
		addsFields: map[string][]string{GitRepository: {"sparseCheckout"}},
	},
	{
		Target: Target{Name: "2.7", Kubernetes: "1.32"}, helmController: "1.4", helm: "3.19.2",
		addsAPIs:  map[string][]string{ImageRepository: {"v1"}, ImagePolicy: {"v1"}, ImageUpdateAutomation: {"v1"}},
		dropsAPIs: []string{"v1beta1", "v2beta1"},
		addsFields: map[string][]string{
			HelmRelease:   {"commonMetadata", "install.strategy", "upgrade.strategy", "kubeConfig.configMapRef"},
			GitRepository: {"serviceAccountName"},
		},
		gains: []Feature{RangesTakeLeadingZeros},
		loses: []Feature{StrictImageSemver},
	},
	{
		Target: Target{Name: "2.8", Kubernetes: "1.33"}, helmController: "1.5", helm: "4.2.0",
		dropsAPIs: []string{"v1beta2", "v2beta2"},
		addsFields: map[string][]string{
			HelmRelease: {"waitStrategy", "healthCheckExprs", "install.serverSideApply", "upgrade.serverSideApply", "rollback.serverSideApply"},
		},
		gains: []Feature{WaitsWithKstatus, InstallsServerSide},
		loses: []Feature{RollbackRecreates},
	},
	{
		Target: Target{Name: "2.9", Kubernetes: "1.33"}, helmController: "1.6", helm: "4.2.4",
		addsFields: map[string][]string{HelmRelease: {"postRenderStrategy", "upgrade.chartNameChangeStrategy"}},
		gains:      []Feature{PostRendersHooks, StrictSubstitution, MergesImageEntries},
	},
	{
		// Kubernetes is from the release notes, and Helm is source-controller's. docs/configuration.md says what is unconfirmed.
		Target: Target{Name: "2.10", Kubernetes: "1.35"}, helmController: "1.7", helm: "4.3.3",
		addsFields: map[string][]string{HelmRelease: {"chart.kind", "chart.spec.url"}},
	},
}
