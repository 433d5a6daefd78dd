package fleet

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/overlay"
	"fluxmigrate/internal/plan/edit"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/subset"
)

// Running is what is known of a cluster that was read, besides its fluxd. An empty field is not known.
type Running struct{ Name, KubeVersion, FluxVersion string }

// description is a .migrate.yaml while it is being written.
type description struct {
	repo *inventory.Repository
	text strings.Builder
}

// Describe returns a commented .migrate.yaml for a repository that has none. It keeps the options that were given.
func Describe(repo *inventory.Repository, given config.Config, running Running) (*manifest.File, error) {
	entries, err := findEntries(repo, running)
	if err != nil {
		return nil, err
	}
	guessed := len(entries) == 0
	if guessed {
		entries = guessClusters(repo)
	}
	declared, err := declare(repo, given, entries)
	if err != nil {
		return nil, err
	}
	d := &description{repo: declared}
	d.comment("Settings for `migrate`. Check them, commit this file, and run `migrate plan`.")
	d.text.WriteString("version: 1\n")
	d.target(given)
	d.options(given, repo)
	d.clusters(entries, guessed)
	d.undeployed(guessed)
	d.remoteBases()
	f := manifest.Parse(config.FileName, []byte(d.text.String()))
	_, err = config.Parse(f)
	return f, err
}

// findEntries returns an entry for each cluster of which a fluxd or --sync-path gives the paths.
func findEntries(repo *inventory.Repository, running Running) ([]config.Cluster, error) {
	inGit := subset.Where(repo.KnownClusters(), func(c *inventory.Cluster) bool { return !repo.Live.Is(c) })
	var entries []config.Cluster
	for _, c := range inGit {
		entries = append(entries, entryOf(c, false))
	}
	declared, err := declare(repo, repo.Config, entries)
	if err != nil {
		return nil, err
	}
	for i, c := range inGit { // Where two fluxds have the same paths, an entry would not find its own again.
		if c.Fluxd != nil && !declared.Clusters[i].Fluxd.HasManifest() {
			entries[i] = entryOf(c, true)
		}
	}
	live := runningEntries(repo, running)
	if repo.Live != nil && len(live) == 0 {
		return nil, errNoFluxd
	}
	if repo.Live == nil && running.Name != "" && len(entries) == 1 {
		entries[0].Name = running.Name
	}
	return append(entries, live...), nil
}

var errNoFluxd = errors.New("no fluxd that syncs this repository was found; " +
	"check that its Deployment is in the cluster or the dump, or give its paths with --sync-path")

// declare reads the repository as a file with these entries would have it read.
func declare(repo *inventory.Repository, options config.Config, entries []config.Cluster) (*inventory.Repository, error) {
	options.Clusters = slices.Clone(entries)
	for i := range options.Clusters {
		options.Clusters[i].Line = 1
	}
	return inventory.New(repo.Tree, options, []string{"."})
}

// AddRunning returns a repository's .migrate.yaml with the running cluster added, and the rest of its text as it is.
func AddRunning(repo *inventory.Repository, running Running) (*manifest.File, error) {
	entries, f := runningEntries(repo, running), repo.Tree.Parse(config.FileName)
	if len(entries) == 0 {
		return nil, errNoFluxd
	}
	saved, err := config.Parse(f)
	if err != nil {
		return nil, err
	}
	draft := f.Edit()
	root := manifest.Map()
	if i := slices.IndexFunc(f.Docs, manifest.IsMap); i >= 0 {
		root = draft.Node(f.Docs[i])
	} else {
		draft.Append(root)
	}
	list := manifest.Open(root, "clusters")
	if manifest.IsNull(list) {
		list = manifest.Seq()
		manifest.Set(root, "clusters", list)
	}
	for _, entry := range entries {
		n := entryNode(entry)
		if slices.ContainsFunc(saved.Clusters, func(c config.Cluster) bool { return c.Name == entry.Name && len(c.Paths) > 0 }) {
			return nil, fmt.Errorf("%s has a cluster %q already; give this one another --name, or compare that entry with:\n%s",
				config.FileName, entry.Name, strings.TrimSpace(manifest.Encode(n)))
		}
		switch {
		case manifest.IsMap(list):
			manifest.Take(n, "name")
			manifest.Set(list, entry.Name, n)
		case manifest.IsSeq(list):
			list.Content = append(list.Content, n)
		default:
			return nil, fmt.Errorf("%s: write `clusters:` as a list, so that one can be added", config.FileName)
		}
		list.Style = 0
	}
	result, problems := draft.Result()
	if len(problems) > 0 {
		return nil, fmt.Errorf("%s:%d: cannot add to this file; write it without anchors", config.FileName, problems[0].Line)
	}
	_, err = config.Parse(result)
	return result, err
}

// comment adds a paragraph of comments, after a blank line.
func (d *description) comment(format string, args ...any) {
	if d.text.Len() > 0 {
		d.text.WriteString("\n")
	}
	d.commented(wordwrap.WrapString(fmt.Sprintf(format, args...), 116))
}

func (d *description) commented(text string) {
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		d.text.WriteString("# " + rules.Inert(line) + "\n")
	}
}

func encoded(key string, value *manifest.Node) string {
	return manifest.Encode(manifest.Map(manifest.Pair(key, value)))
}

func (d *description) set(key, value string) {
	if value != "" {
		d.text.WriteString(encoded(key, manifest.String(value)))
	}
}

func (d *description) target(given config.Config) {
	e := gatherEvidence(d.repo)
	newest := e.fit(fluxapi.Newest())
	switch {
	case given.FluxVersion != "":
		d.comment("The Flux to convert for.")
		d.set("fluxVersion", given.FluxVersion)
	case d.repo.Config.FluxVersion != "": // A cluster has its own.
	case newest.isRuledOut():
		best := e.best()
		d.comment("The Flux to convert for. The default, %s, is ruled out: %s. %s", newest.Name, e.objection(newest), best.advice())
		d.commented(best.setting())
	default:
		d.comment("The Flux to convert for. The default is the newest, which needs Kubernetes %s.", newest.Kubernetes)
		d.commented(newest.setting())
	}
}

// options writes those that were given, and those of a running operator, which later commands will not see.
func (d *description) options(given config.Config, read *inventory.Repository) {
	if given.KubeVersion+given.GitURL+given.GitBranch != "" || len(given.Exclude) > 0 {
		d.text.WriteString("\n")
	}
	d.set("kubeVersion", given.KubeVersion)
	d.set("gitURL", withoutLogin(given.GitURL, false))
	d.set("gitBranch", given.GitBranch)
	if len(given.Exclude) > 0 {
		d.text.WriteString(encoded("exclude", listNode(given.Exclude)))
	}
	runs := func(o *inventory.Object) bool { return slices.ContainsFunc(o.Clusters, read.Live.Is) }
	if running := subset.Where(read.Releases(), runs); len(running) > 0 && len(read.Live.Operators) > 0 {
		operator := read.OperatorOf(running[0])
		d.comment("From the Helm Operator that runs in this cluster. These settings hold for every cluster.")
		d.set("helmVersion", operator.HelmVersion)
		d.set("interval", edit.Duration(operator.Interval))
		d.set("gitDefaultRef", operator.DefaultRef)
	}
}

const clusterKeys = "A cluster can also have gitURL, branch, prune, gitSecret, defaultNamespace, fluxdArgs, kubeVersion and fluxVersion. " +
	"A path such as clusters/{name} declares one for each folder."

func (d *description) clusters(entries []config.Cluster, guessed bool) {
	list := manifest.Seq()
	for _, entry := range entries {
		list.Content = append(list.Content, entryNode(entry))
	}
	switch {
	case len(entries) == 0:
		d.comment("No manifests were found. List each cluster with the paths that its fluxd syncs. %s", clusterKeys)
		d.commented("clusters:\n  - name: production\n    paths: [base, clusters/production]")
		return
	case guessed:
		d.comment("GUESSED from the folders, since no fluxd in this repository gives its paths. Compare them with each fluxd's "+
			"--git-path, or delete them and run `migrate init --cluster --write` for each cluster. %s", clusterKeys)
	default:
		d.comment("The clusters, with the paths that their fluxd syncs. %s", clusterKeys)
	}
	d.text.WriteString(encoded("clusters", list))
}

func (d *description) undeployed(guessed bool) {
	outside := subset.Where(d.repo.Releases(), func(o *inventory.Object) bool { return fluxapi.IsLegacy(o.ID) && !d.repo.IsDeployed(o) })
	const meaning = "Releases outside these clusters count as not deployed, and this setting leaves them unconverted."
	if len(outside) == 0 {
		d.comment(meaning)
	} else {
		d.comment("%s Today that is %s, in these folders. If a cluster does sync one, add it above.",
			meaning, rules.Count(len(outside), "release", "releases"))
		for _, dir := range d.repo.UndeployedFolders(outside) {
			d.commented("  " + dir)
		}
	}
	if guessed {
		d.commented("leaveUndeployed: true")
	} else {
		d.text.WriteString("leaveUndeployed: true\n")
	}
	for _, o := range outside {
		if found := inventory.Placeholders(o); len(found) > 0 {
			d.comment("%s looks like a template. To convert it, say what its pipeline fills in, and where it commits the result.", o.File())
			d.commented(encoded("templates", manifest.Seq(manifest.Map(
				manifest.Pair("paths", listNode([]string{path.Dir(o.File())})),
				manifest.Pair("placeholders", listNode(found)),
				manifest.StringPair("into", d.repo.Clusters[0].Paths[0]),
			))))
			return
		}
	}
}

func (d *description) remoteBases() {
	var bases []string
	for _, k := range d.repo.Graph.All {
		for _, gap := range k.Gaps {
			if gap.Kind == overlay.Remote {
				address, _, _ := strings.Cut(gap.Name, "?")
				bases = append(bases, rules.RedactURL(address))
			}
		}
	}
	if len(bases) > 0 {
		d.comment("Remote bases are not downloaded, so each gives a warning. List those that you know to hold no legacy release.")
		d.commented(encoded("remoteBasesWithoutReleases", listNode(subset.SortedSet(bases))))
	}
}
