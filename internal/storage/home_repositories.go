package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"fluxmigrate/internal/charts/repourl"
	"fluxmigrate/internal/rules"
	"fluxmigrate/report"
)

var (
	ruleHomeRepository = rules.Declare(rules.Rule{
		ID: "helm-home-repository", Severity: report.Note, Scope: report.ScopeRepository,
		Title: "A repository is not carried over as it was",
		Why: "Helm v3 has no `helm serve`, and it refuses the addresses that the stable and incubator repositories " +
			"left in 2020.",
		Remedy: "Check the result with `helm repo list`.",
	})
	ruleHomeFile = rules.Declare(rules.Rule{
		ID: "helm-home-still-needed", Severity: report.Warning, Scope: report.ScopeRepository,
		Title:  "A repository uses a certificate from Helm v2's home",
		Why:    "The repository stops working when that folder is deleted.",
		Remedy: "Move the file, and correct its path in Helm v3's repositories.yaml.",
	})
)

// repositoryFile keeps entries as maps, so that the fields of any Helm version survive.
type repositoryFile struct {
	APIVersion   string           `json:"apiVersion"`
	Generated    string           `json:"generated,omitempty"`
	Repositories []map[string]any `json:"repositories"`
}

var errorLine = regexp.MustCompile(`line (\d+)`)

func readRepositories(path string) (repositoryFile, error) {
	var file repositoryFile
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return file, nil
	}
	if err != nil {
		return file, err
	}
	if err := yaml.UnmarshalStrict(data, &file); err != nil {
		// The parser's own words can quote a password.
		if m := errorLine.FindStringSubmatch(err.Error()); m != nil {
			path += ":" + m[1]
		}
		return file, fmt.Errorf("%s: not a list of Helm repositories; correct it until `helm repo list` reads it", path)
	}
	return file, nil
}

// mergeRepositories returns Helm v3's new file, or nil if it gains nothing. No message has a URL of the user's, which
// can hold a password.
func (r *Result) mergeRepositories(homes Homes) ([]byte, error) {
	source := filepath.Join(homes.V2, "repository", "repositories.yaml")
	old, oldErr := readRepositories(source)
	merged, err := readRepositories(homes.Repositories)
	if err := errors.Join(oldErr, err); err != nil {
		return nil, err
	}
	before := len(merged.Repositories)
	text := func(entry map[string]any, key string) string { value, _ := entry[key].(string); return value }
	address := func(entry map[string]any) string { return strings.TrimSuffix(text(entry, "url"), "/") }
	for _, entry := range old.Repositories {
		name := text(entry, "name")
		if name == "" || address(entry) == "" {
			return nil, fmt.Errorf("%s: a repository has no name or no url; complete it, or remove it", source)
		}
		_, place, _ := strings.Cut(address(entry), "://")
		if strings.HasPrefix(place, "127.0.0.1:8879") || strings.HasPrefix(place, "localhost:8879") {
			r.Findings = append(r.Findings, ruleHomeRepository.At(source, 0, "%s is the repository of `helm serve`, and is left out", name))
			continue
		}
		if moved := repourl.Current(address(entry)); moved != address(entry) {
			entry["url"] = moved
			r.Findings = append(r.Findings, ruleHomeRepository.At(source, 0, "%s has moved to %s", name, moved))
		}
		if i := slices.IndexFunc(merged.Repositories, func(e map[string]any) bool { return text(e, "name") == name }); i >= 0 {
			differs := func(key string) bool {
				return text(entry, key) != "" && text(entry, key) != text(merged.Repositories[i], key)
			}
			credentials := []string{"username", "password", "certFile", "keyFile", "caFile"}
			if address(merged.Repositories[i]) != address(entry) || slices.ContainsFunc(credentials, differs) {
				r.Findings = append(r.Findings, ruleHomeConflict.At(source, 0,
					"repository %s has another URL or other credentials in Helm v3", name))
			}
			continue
		}
		for _, key := range []string{"certFile", "keyFile", "caFile"} {
			if home, err := filepath.Abs(homes.V2); err == nil && strings.HasPrefix(text(entry, key), home+string(filepath.Separator)) {
				r.Findings = append(r.Findings, ruleHomeFile.At(source, 0, "%s of repository %s is %s", key, name, text(entry, key)))
			}
		}
		delete(entry, "cache")
		merged.Repositories = append(merged.Repositories, entry)
		r.Actions = append(r.Actions, fmt.Sprintf("add repository %s to %s", name, homes.Repositories))
	}
	if len(merged.Repositories) == before {
		return nil, nil
	}
	return yaml.Marshal(merged)
}
