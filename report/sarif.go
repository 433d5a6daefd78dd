package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"
)

// GitHub code scanning refuses a run with more results, and cuts a longer description.
const (
	maxResults     = 25000
	maxDescription = 1024
)

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name  string      `json:"name"`
			Rules []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
}

type sarifInvocation struct {
	Successful    bool                `json:"executionSuccessful"`
	Notifications []sarifNotification `json:"toolExecutionNotifications"`
}

type sarifNotification struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifText struct {
	Text     string `json:"text"`
	Markdown string `json:"markdown,omitempty"`
}

type sarifRule struct {
	ID      string    `json:"id"`
	Short   sarifText `json:"shortDescription"`
	Full    sarifText `json:"fullDescription"`
	Help    sarifText `json:"help"`
	Default struct {
		Level string `json:"level"`
	} `json:"defaultConfiguration"`
}

type sarifResult struct {
	RuleID       string            `json:"ruleId"`
	RuleIndex    int               `json:"ruleIndex"`
	Level        string            `json:"level"`
	Message      sarifText         `json:"message"`
	Locations    []sarifLocation   `json:"locations"`
	Fingerprints map[string]string `json:"partialFingerprints"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI  string `json:"uri"`
			Base string `json:"uriBaseId"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
			EndLine   int `json:"endLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

var (
	sarifLevel = map[Severity]string{Blocker: "error", Warning: "warning", Note: "note"}
	// In a message, brackets make links and braces placeholders.
	sarifEscapes = strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")
	lineNumber   = regexp.MustCompile(`(:|\bline )\d+\b`)
)

func sarifMessage(text string) sarifText {
	return sarifText{Text: sarifEscapes.Replace(clip(inert(text), maxDescription))}
}

// writeSARIF leaves accepted findings out, because code scanning would show a suppressed result as an open alert.
func writeSARIF(w io.Writer, r *Report) error {
	run := sarifRun{Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name, driver.Rules = "migrate", []sarifRule{}
	known, index, seen := r.rulesByID(), map[string]int{}, map[[sha256.Size]byte]int{}
	findings := ordered(r.Findings)
	for _, f := range first(findings, maxResults) {
		if _, listed := index[f.Rule]; !listed {
			index[f.Rule], driver.Rules = len(driver.Rules), append(driver.Rules, describeRule(f, known[f.Rule]))
		}
		text := f.sentence()
		if f.Remedy != known[f.Rule].Remedy {
			text += ". Fix: " + f.Remedy
		}
		// No line is part of a fingerprint, so that an alert survives an edit above it.
		identity := []string{f.Rule, f.File, f.Release, lineNumber.ReplaceAllString(f.Message, "")}
		sum := sha256.Sum256([]byte(strings.Join(identity, "\x00")))
		seen[sum]++
		run.Results = append(run.Results, sarifResult{
			RuleID: f.Rule, RuleIndex: index[f.Rule], Level: sarifLevel[f.Severity], Message: sarifMessage(text),
			Locations:    []sarifLocation{r.locate(f)},
			Fingerprints: map[string]string{"migrateFinding/v1": fmt.Sprintf("%x:%d", sum[:16], seen[sum])},
		})
	}
	invocation := sarifInvocation{Successful: true}
	for _, line := range r.summaryLines() {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{"note", sarifMessage(line)})
	}
	if extra := len(findings) - maxResults; extra > 0 {
		text := "Left out, as code scanning takes no more: the least serious " + plural(extra, "finding") + "."
		invocation.Notifications = append(invocation.Notifications, sarifNotification{"warning", sarifMessage(text)})
	}
	run.Invocations = []sarifInvocation{invocation}
	const schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
	return writeIndented(w, sarifLog{schema, "2.1.0", []sarifRun{run}})
}

func describeRule(f Finding, rule Rule) sarifRule {
	title := cmp.Or(rule.Title, f.Rule)
	s := sarifRule{
		ID: f.Rule, Short: sarifText{Text: clip(title, maxDescription)},
		Full: sarifText{Text: clip(cmp.Or(rule.Why, title), maxDescription)},
		Help: sarifText{
			Text:     rule.Why + "\n\nWhat to do: " + rule.Remedy,
			Markdown: prose(rule.Why) + "\n\n**What to do:** " + prose(rule.Remedy),
		},
	}
	s.Default.Level = sarifLevel[cmp.Or(rule.Severity, f.Severity)]
	return s
}

// locate gives a finding without a file to the configuration, because code scanning refuses a result with no place.
func (r *Report) locate(f Finding) (l sarifLocation) {
	l.Physical.Artifact.URI = (&url.URL{Path: r.fromGitRoot(cmp.Or(f.File, ".migrate.yaml"))}).String()
	l.Physical.Artifact.Base = "%SRCROOT%"
	l.Physical.Region.StartLine, l.Physical.Region.EndLine = max(f.Line, 1), max(f.Line, 1)
	return l
}
