package review

import (
	"cmp"
	"path/filepath"
	"slices"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/revision"
	"fluxmigrate/internal/rules"
	"fluxmigrate/internal/tree"
	"fluxmigrate/report"
)

// It is a note, so that a change which only accepts a warning passes --fail-on warning.
var exemptionChanged = rules.Declare(rules.Rule{
	ID: "gate-settings-changed", Severity: report.Note, Scope: report.ScopeRepository,
	Title:  "A change alters what the gate lets pass",
	Why:    "Selections, exclusions and acceptances count from the base revision, so that no change exempts itself.",
	Remedy: "Review it with care, since it counts for every later change. If this change needs it, merge it first by itself.",
})

// Base is the revision that a change is judged against.
type Base struct {
	git      *revision.Base
	revision string
	// inForce is nil if the exemptions on disk count. It is otherwise the configuration at the revision.
	inForce *config.Config
	// flags are the options that the user gave.
	flags config.Config
}

// OpenBase returns a base that only narrows a report. The exemptions on disk count.
func OpenBase(repo *inventory.Repository, flags config.Config, rev string) (*Base, error) {
	git, err := revision.OpenBase(repo.Tree.Dir(), rev)
	return &Base{git: git, revision: rev, flags: flags}, err
}

// OpenGated is inventory.Open for a checkout that is to be judged against a revision. The root and the exemptions are those
// of the revision's tip, so that a branch from an older commit gains nothing either.
func OpenGated(root string, paths []string, flags config.Config, rev string) (*inventory.Repository, *Base, error) {
	t, selected, git, err := loadAtBaseRoot(root, paths, rev)
	if err != nil {
		return nil, nil, err
	}
	b := &Base{git: git, revision: rev, flags: flags}
	onDisk, err := inventory.Configure(t.Dir(), config.Config{})
	if err != nil {
		return nil, nil, err
	}
	raw, err := git.File(git.Tip, config.FileName)
	if err != nil {
		return nil, nil, err
	}
	atTip, err := config.Parse(manifest.Parse(config.FileName, raw))
	if err != nil { // The change may be the one that corrects the file.
		atTip = onDisk
	}
	b.inForce = &atTip

	c := onDisk.ExemptingAs(atTip)
	c.Accept = onDisk.Accept // Their mistakes are reported. Those of inForce are applied.
	c.FluxVersion, c.NoNewLegacy = cmp.Or(c.FluxVersion, atTip.FluxVersion), c.NoNewLegacy || onDisk.NoNewLegacy
	if c.HandedOver == nil && onDisk.HandedOver != nil {
		c.HandedOver = []string{}
	}
	read := func(clusters []config.Cluster) (*inventory.Repository, error) {
		c.Clusters = clusters
		all, err := flags.Over(c)
		if err != nil {
			return nil, err
		}
		return inventory.New(t, all, selected)
	}
	if atTip.DeclaresClusters() {
		if repo, err := read(config.JoinClusters(atTip.Clusters, onDisk.Clusters)); err == nil {
			return repo, b, nil
		}
	}
	// The base declares no clusters, or the change has removed a path of one. Its own then set nothing aside as not deployed.
	clusters := slices.Clone(onDisk.Clusters)
	for i := range clusters {
		clusters[i].Line = 0
	}
	repo, err := read(clusters)
	return repo, b, err
}

// loadAtBaseRoot takes the root from the revision, since a change can add or delete the file that marks it.
func loadAtBaseRoot(root string, paths []string, rev string) (*tree.Tree, []string, *revision.Base, error) {
	t, selected, err := inventory.LoadTree(root, paths)
	if err != nil {
		return nil, nil, nil, err
	}
	git, err := revision.OpenBase(t.Dir(), rev)
	if err != nil {
		return nil, nil, nil, err
	}
	if marked := git.FindUp(git.Tip, selected[0], config.FileName); root == "" && marked != "" && marked != t.Dir() {
		for i, name := range selected {
			selected[i] = filepath.Join(t.Dir(), name)
		}
		return loadAtBaseRoot(marked, selected, rev)
	}
	t, err = revision.Complete(t)
	return t, selected, git, err
}

// configAt returns the options that an earlier tree had, with the exemptions of the later state.
func (b *Base) configAt(earlier *tree.Tree, later config.Config) config.Config {
	var saved config.Config
	if f := earlier.Parse(configPath(earlier)); f != nil {
		saved, _ = config.Parse(f) // What cannot be read has set nothing.
	}
	c, _ := b.flags.Over(saved) // The flags have been checked.
	earlierConfig := later.WithOptions(c).ExemptingAs(later)
	earlierConfig.Moves = saved.Moves
	return earlierConfig
}

// compareSettings tells of each exemption that the change alters in the configuration, and reports whether it alters
// any other option.
func (c *Change) compareSettings() (optionsChanged bool) {
	was, is := settingsOf(c.before.Tree), settingsOf(c.after.Tree)
	var seen []string
	for _, field := range slices.Concat(is, was) {
		key := field.Key.Value
		isKey := func(other string) bool { return config.SameKey(key, other) }
		if slices.ContainsFunc(seen, isKey) || key == "version" {
			continue
		}
		seen = append(seen, key)
		earlier, later := fieldNamed(was, key), fieldNamed(is, key)
		switch {
		case earlier.Key != nil && later.Key != nil && manifest.Equal(earlier.Value, later.Value):
		case !slices.ContainsFunc(config.ExemptionKeys(), isKey):
			optionsChanged = true
		case later.Key == nil:
			c.tell(config.FileName, 1, "it removes `"+key+"`")
		default:
			c.tell(config.FileName, later.Key.Line, "it changes `"+key+"`")
		}
	}
	return optionsChanged
}

func (c *Change) tell(file string, line int, what string) {
	f := exemptionChanged.At(file, line, "%s; this run went by %s", what, c.revision)
	if c.inForce != nil && !slices.Contains(c.told, f) {
		c.told = append(c.told, f)
	}
}

// configPath follows the file if it is a link.
func configPath(t *tree.Tree) string {
	name, _ := t.Resolve(config.FileName)
	return name
}

func settingsOf(t *tree.Tree) (fields []manifest.Field) {
	if f := t.Parse(configPath(t)); f != nil {
		for _, doc := range f.Docs {
			fields = append(fields, manifest.Fields(doc)...)
		}
	}
	return fields
}

func fieldNamed(fields []manifest.Field, key string) manifest.Field {
	if i := slices.IndexFunc(fields, func(f manifest.Field) bool { return config.SameKey(f.Key.Value, key) }); i >= 0 {
		return fields[i]
	}
	return manifest.Field{}
}
