package config

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/suggest"
)

// MovedChartsKey is the key of the file that lists the moves.
const MovedChartsKey = "movedCharts"

// Move is a person's word that a chart, or every chart of a repository, is now somewhere else.
type Move struct {
	// From selects the legacy releases whose chart has each field that is set. To holds the fields that change.
	From, To Location
	// Releases holds patterns. An empty list stands for all.
	Releases []string
	// Secret is for the source at the new place. Insecure lets Flux v2 reach an OCI registry over plain HTTP.
	Secret   string
	Insecure bool
	// Line is where the file says so.
	Line int
}

// Location says where a chart is, with the fields of a legacy release's spec.chart.
type Location struct {
	// Repository is a Helm repository or an OCI registry.
	Repository, Name, Version string
	// Path is a chart's folder or archive. A destination with a Path and no Git is in the repository that is migrated.
	Git, Ref, Path string
}

// IsPackaged reports whether the location has a field of a chart in a Helm repository or a registry.
func (l Location) IsPackaged() bool { return l.Repository+l.Name+l.Version != "" }

// IsInGit reports whether it has a field of a chart in Git.
func (l Location) IsInGit() bool { return l.Git+l.Ref+l.Path != "" }

// IsArchive reports whether a path in Git is that of a packaged chart.
func IsArchive(name string) bool {
	return strings.HasSuffix(name, ".tgz") || strings.HasSuffix(name, ".tar.gz")
}

// textField is one key of a location.
type textField struct {
	key   string
	value *string
}

func (l *Location) fields() []textField {
	return []textField{
		{"repository", &l.Repository}, {"name", &l.Name}, {"version", &l.Version}, {"git", &l.Git}, {"ref", &l.Ref}, {"path", &l.Path},
	}
}

// destination returns the keys of `to` that hold text.
func (m *Move) destination() []textField {
	return append(m.To.fields(), textField{"secretRef", &m.Secret})
}

// String is the entry on one line, as a finding quotes it.
func (m Move) String() string { return "{" + strings.Join(m.Lines(), ", ") + "}" }

// Lines returns the keys of the entry with their values, as YAML.
func (m Move) Lines() []string {
	to := pairs(m.destination())
	if m.Insecure {
		to = append(to, "insecure: true")
	}
	lines := []string{"from: {" + strings.Join(pairs(m.From.fields()), ", ") + "}", "to: {" + strings.Join(to, ", ") + "}"}
	if len(m.Releases) == 0 {
		return lines
	}
	var releases []string
	for _, pattern := range m.Releases {
		releases = append(releases, strconv.Quote(pattern))
	}
	return append(lines, "releases: ["+strings.Join(releases, ", ")+"]")
}

func pairs(fields []textField) (texts []string) {
	for _, f := range fields {
		if *f.value != "" {
			texts = append(texts, f.key+": "+strconv.Quote(*f.value))
		}
	}
	return texts
}

const moveExample = "`- {from: {repository: https://old.example.com}, to: {repository: oci://registry.example.com/charts}}`"

func (c *Config) readMoves(n *manifest.Node) error {
	if !manifest.IsSeq(n) && !manifest.IsNull(n) {
		return fmt.Errorf("%s: give a list such as %s", MovedChartsKey, moveExample)
	}
	for _, item := range manifest.Items(n) {
		move, err := readMove(item)
		if err == nil {
			err = move.validate()
		}
		if err != nil {
			return fmt.Errorf("%s: the entry on line %d: %w", MovedChartsKey, item.Line, err)
		}
		c.Moves = append(c.Moves, move)
	}
	return nil
}

func readMove(item *manifest.Node) (m Move, err error) {
	m.Line = item.Line
	for _, f := range manifest.Fields(item) {
		value := manifest.Resolve(f.Value)
		switch key := f.Key.Value; key {
		case "from":
			err = readTextFields(manifest.Fields(value), m.From.fields())
		case "to":
			err = m.readDestination(value)
		case "releases":
			m.Releases, err = texts(value)
			// An empty list must not come to mean every release.
			if err != nil || len(m.Releases) == 0 || slices.ContainsFunc(m.Releases, func(p string) bool { return p == "" || glob(p) != nil }) {
				err = errors.New("give a list of patterns, such as [shop/*]")
			}
		default:
			return m, fmt.Errorf("%q is not a key%s; use from, to and releases", key, suggest.Hint(key, []string{"from", "to", "releases"}))
		}
		if err != nil {
			return m, fmt.Errorf("%s: %w", f.Key.Value, err)
		}
	}
	return m, nil
}

func (m *Move) readDestination(n *manifest.Node) error {
	if insecure := manifest.Get(n, "insecure"); insecure != nil {
		if err := (option{value: &m.Insecure}).read(insecure); err != nil {
			return fmt.Errorf("insecure: %w", err)
		}
	}
	others := slices.DeleteFunc(manifest.Fields(n), func(f manifest.Field) bool { return f.Key.Value == "insecure" })
	return readTextFields(others, m.destination())
}

func readTextFields(given []manifest.Field, into []textField) error {
	var keys []string
	for _, f := range into {
		keys = append(keys, f.key)
	}
	for _, f := range given {
		key, value := f.Key.Value, manifest.Resolve(f.Value)
		i := slices.Index(keys, key)
		if i < 0 {
			return fmt.Errorf("%q is not a key%s; use %s", key, suggest.Hint(key, keys), strings.Join(keys, ", "))
		}
		// An empty field must not come to mean every chart.
		if !manifest.IsScalar(value) || manifest.IsNull(value) || strings.TrimSpace(value.Value) == "" {
			return fmt.Errorf("give %s one value, or leave it out", key)
		}
		*into[i].value = strings.TrimSpace(value.Value) // As written, so that the version 1.10 is not the number 1.1.
	}
	return nil
}

func (m Move) validate() error {
	from, to := m.From, m.To
	namesOneChart := from.Path != "" || from.Name != ""
	switch {
	case from == Location{} || to == Location{}:
		return fmt.Errorf("it needs the mappings from and to, as in %s", moveExample)
	case from.IsPackaged() && from.IsInGit(), to.IsPackaged() && to.IsInGit():
		return errors.New("give repository, name and version, or else git, ref and path, and do not mix them")
	case from.Repository+from.Git == "" && !namesOneChart:
		return errors.New("from needs a repository or a name, or else git or a path")
	case to.Repository+to.Git+to.Path == "":
		return errors.New("to needs a repository, git or a path")
	case to.Name+to.Version+to.Path != "" && !namesOneChart:
		return errors.New("to names one chart, so from needs its name or path")
	case from.IsPackaged() && to.IsInGit() && (to.Path == "" || from.Version == ""):
		return errors.New("a path in Git holds one version of a chart, so from needs name and version, and to needs the path")
	case from.IsPackaged() && to.Git != "" && to.Ref == "":
		return errors.New("the chart was not in Git, so to needs the ref")
	case from.IsInGit() && to.IsPackaged() && (to.Name == "" || to.Version == ""):
		return errors.New("the chart was in Git, so to needs its name and version")
	case m.Insecure && !strings.HasPrefix(to.Repository, "oci://"):
		return errors.New("insecure is for an oci:// repository; remove it")
	case m.Secret != "" && len(validation.IsDNS1123Subdomain(m.Secret)) > 0:
		return fmt.Errorf("%q cannot be the name of a Secret; use lower-case letters, digits and dashes", m.Secret)
	case to.Repository != "" && !isRepositoryURL(to.Repository):
		return errors.New("to.repository must be an http, https or oci URL")
	case to.Path != "":
		return insideRepository(to.Path)
	}
	return nil
}

func isRepositoryURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && u.Host != "" && slices.Contains([]string{"http", "https", "oci"}, u.Scheme)
}
