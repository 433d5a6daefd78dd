// Package urlvalues gets what the URLs in valuesFrom serve, before a plan is made, which must not use the network.
// It takes files that the user gives, and downloads only on request. A failed download is kept as the URL's result.
package urlvalues

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fluxmigrate/internal/config"
	"fluxmigrate/internal/fluxapi"
	"fluxmigrate/internal/inventory"
	"fluxmigrate/internal/legacy"
	"fluxmigrate/internal/manifest"
	"fluxmigrate/internal/parallel"
	"fluxmigrate/internal/rules"
)

const (
	// maxSize is the most data that a ConfigMap holds.
	maxSize = 1 << 20
	timeout = 30 * time.Second
)

// Load reads the files of URL=FILE pairs. With download set, it fetches the other URLs of the selected releases.
func Load(ctx context.Context, repo *inventory.Repository, pairs []string, download bool) (map[string]config.Values, error) {
	all := map[string]config.Values{}
	for _, pair := range pairs {
		at := strings.LastIndex(pair, "=") // A URL may hold one too.
		if at <= 0 || at == len(pair)-1 {
			return nil, fmt.Errorf("--values-file %s: give URL=FILE", rules.RedactURL(pair))
		}
		text, err := readFile(pair[at+1:])
		if err != nil {
			return nil, fmt.Errorf("--values-file: %w", err)
		}
		all[pair[:at]] = config.Values{Text: text, From: filepath.Base(pair[at+1:])}
	}
	if !download {
		return all, nil
	}
	wanted := slices.DeleteFunc(addresses(repo), func(address string) bool { return all[address].From != "" })
	for i, values := range parallel.Map(wanted, func(address string) config.Values { return fetch(ctx, address) }) {
		all[wanted[i]] = values
	}
	return all, nil
}

// addresses returns the URLs of the selected releases, and of those that share their definitions.
func addresses(repo *inventory.Repository) []string {
	selected := map[*manifest.Node]bool{}
	for _, o := range repo.Objects {
		if fluxapi.IsLegacy(o.ID) && repo.WithinPaths(o) && repo.MatchesSelect(o) {
			selected[o.Origin.Node] = true
		}
	}
	var all []string
	for _, o := range repo.Objects {
		if !fluxapi.IsLegacy(o.ID) || !selected[o.Origin.Node] {
			continue
		}
		for _, ref := range legacy.Read(o.Read()).ValuesFrom {
			if ref.Kind == legacy.URL {
				all = append(all, ref.URL)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func readFile(name string) (string, error) {
	f, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return read(f)
}

func read(r io.Reader) (string, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if len(raw) > maxSize {
		return "", errors.New("it is larger than the 1 MiB that a ConfigMap holds")
	}
	if err != nil {
		return "", err
	}
	return manifest.ExactText(raw)
}

func fetch(ctx context.Context, address string) config.Values {
	text, err := get(ctx, address)
	if failed := new(url.Error); errors.As(err, &failed) {
		err = failed.Err // Without the URL, whose query may be a token.
	}
	if err != nil {
		return config.Values{Failure: err.Error()}
	}
	return config.Values{Text: text, From: "the download", Downloaded: true}
}

// get is the operator's request: plain, with no credentials but those in the URL, and good only with status 200.
func get(ctx context.Context, address string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return read(response.Body)
}
