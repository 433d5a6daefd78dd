package report

// Live is what a cluster, or a dump of one, was found to hold.
type Live struct {
	// Source is the API server's address, or the names of the dumps.
	Source string `json:"source"`
	// Kubernetes and Flux are the versions that run. Each is empty if it was not found.
	Kubernetes string `json:"kubernetes,omitempty"`
	Flux       string `json:"flux,omitempty"`
	// Clusters names those of Report.Clusters that this one is: several, if it runs several fluxds.
	Clusters []string `json:"clusters,omitempty"`
	Tillers  []Tiller `json:"tillers,omitempty"`
	// Unowned are the Helm releases that no object stands for, in the repository or in the cluster.
	Unowned []StoredRelease `json:"unowned,omitempty"`
	// Unseen says what could not be read, and why. Where it is not empty, an empty list above does not mean "none".
	Unseen []string `json:"unseen,omitempty"`
}

// Tiller is one store of Helm v2 records.
type Tiller struct {
	Namespace string `json:"namespace"`
	// Storage is "configmap", "secret", "sql" or "memory".
	Storage string `json:"storage"`
	// Supported is false for memory, and for a database that is not connected.
	Supported bool `json:"supported"`
	Running   bool `json:"running"`
	Releases  int  `json:"releases"`
}

// Holder says which Helm holds a release.
type Holder string

// The holders.
const (
	HeldByV2   Holder = "v2"
	HeldByV3   Holder = "v3"
	HeldByBoth Holder = "both"
	HeldByNone Holder = "none"
	// HolderUnknown means that some records could not be read.
	HolderUnknown Holder = "unknown"
)

// LiveRelease is what a cluster holds of one release.
type LiveRelease struct {
	Helm Holder `json:"helm"`
	// Stored has one entry for each history of the release: Helm v2's first.
	Stored []StoredRelease `json:"stored,omitempty"`
	// ValuesNotInGit are the dotted keys of values that run, and that the repository lacks or sets otherwise.
	ValuesNotInGit []string `json:"valuesNotInGit,omitempty"`
}

// StoredRelease is one history that Helm keeps.
type StoredRelease struct {
	// Namespace is where the release's objects are. It is empty if the record could not be read.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Helm is HeldByV2 or HeldByV3.
	Helm Holder `json:"helm"`
	// StorageNamespace is where its records are.
	StorageNamespace string `json:"storageNamespace"`
	// Revision and Status are those of the newest record.
	Revision     int    `json:"revision"`
	Status       string `json:"status"`
	Chart        string `json:"chart,omitempty"`
	ChartVersion string `json:"chartVersion,omitempty"`
}
