package repourl

import (
	"regexp"
	"strings"
	"sync"
)

// Fate is what became of a Helm repository.
type Fate int

// The fates.
const (
	// Closed: the address serves nothing, and the charts are at no other.
	Closed Fate = iota
	// Moved: the address serves nothing, and the successor has taken its charts over.
	Moved
	// Archived is Moved to an exact copy, which Helm itself puts in the old address's place.
	Archived
	// Pruned: the index has lost its old versions, which the successor still lists.
	Pruned
)

// Retirement is a Helm repository that is known not to serve what it once did.
type Retirement struct {
	// Address matches the host and the path, with no slash at the end.
	Address *regexp.Regexp
	Fate    Fate
	// Successor is "" for a Closed one.
	Successor string
	// What is a clause that says what happened. Advice is a sentence, and may be "".
	What, Advice string
	// Source is the page that says so.
	Source string
}

func at(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)$`) }

// Retirements is the one table of them. Its rows come from their sources, and not from asking the servers.
var Retirements = []Retirement{
	{
		Address: at(`kubernetes-charts\.storage\.googleapis\.com|storage\.googleapis\.com/kubernetes-charts`),
		Fate:    Archived, Successor: "https://charts.helm.sh/stable",
		What:   "Helm's stable repository left this address in November 2020",
		Source: "https://github.com/helm/helm-www/pull/897",
	},
	{
		Address: at(`kubernetes-charts-incubator\.storage\.googleapis\.com|storage\.googleapis\.com/kubernetes-charts-incubator`),
		Fate:    Archived, Successor: "https://charts.helm.sh/incubator",
		What:   "Helm's incubator repository left this address in November 2020",
		Source: "https://github.com/helm/helm-www/pull/897",
	},
	{
		Address: at(`charts\.bitnami\.com(/bitnami)?`),
		Fate:    Pruned, Successor: "https://raw.githubusercontent.com/bitnami/charts/archive-full-index/bitnami",
		What:   "Bitnami has dropped old versions from this index since June 2022",
		Source: "https://github.com/bitnami/charts/issues/10833",
	},
	{
		Address: at(`[^/]+\.azurecr\.io/helm/v1/repo`),
		Fate:    Closed,
		What:    "Azure retired the Helm repositories of its registries in 2025",
		Advice:  "Push the chart to the registry as an OCI artifact, and use its oci:// address.",
		Source:  "https://github.com/Azure/acr/issues/800",
	},
	{
		Address: at(`weaveworks\.github\.io/kured`),
		Fate:    Moved, Successor: "https://kubereboot.github.io/charts",
		What:   "kured's charts left this address in September 2022",
		Source: "https://github.com/kubereboot/kured/issues/658",
	},
	{
		Address: at(`helm\.min\.io`),
		Fate:    Closed,
		What:    "MinIO took this repository down, and charts.min.io lacks its versions",
		Source:  "https://github.com/minio/minio/issues/18685",
	},
	{
		Address: at(`kubernetes-charts\.banzaicloud\.com(/.*)?`),
		Fate:    Closed,
		What:    "Banzai Cloud's repository has been down since October 2024",
		Source:  "https://github.com/banzaicloud/banzai-charts/issues/1351",
	},
	{
		Address: at(`svc-catalog-charts\.storage\.googleapis\.com|kubernetes-sigs\.github\.io/service-catalog`),
		Fate:    Closed,
		What:    "Service Catalog lost its first repository in 2020, and its second in 2022",
		Source:  "https://github.com/kubernetes/website/issues/34138",
	},
}

// Retired returns the row for the URL of a Helm repository, or nil.
func Retired(url string) *Retirement { return retired(url) }

var retired = remembered(findRetirement)

// remembered calls a function once for each URL. Thousands of releases name the same few, and each is asked about often.
func remembered[T any](compute func(url string) T) func(string) T {
	var known sync.Map
	return func(url string) T {
		result, found := known.Load(url)
		if !found {
			result, _ = known.LoadOrStore(url, compute(url))
		}
		return result.(T)
	}
}

func findRetirement(url string) *Retirement {
	scheme, place, _ := strings.Cut(Bare(url), "://")
	if scheme != "http" && scheme != "https" {
		return nil
	}
	for i, row := range Retirements {
		if row.Address.MatchString(place) {
			return &Retirements[i]
		}
	}
	return nil
}

// Current returns the archive of a repository that is Archived, and any other URL as it is.
func Current(url string) string {
	if row := Retired(url); row != nil && row.Fate == Archived {
		return row.Successor
	}
	return url
}
