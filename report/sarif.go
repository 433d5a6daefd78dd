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
	Properties  *sarifSource      `json:"properties,omitempty"`
}

type sarifSource struct {
	Repository *Repository `json:"repository"`
}

type sarifProperties struct {
	Scope   Scope  `json:"scope"`
	Subject string `json:"subject,omitempty"`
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
	Properties   sarifProperties   `json:"properties"`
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
	findings, standIn := ordered(r.Findings), r.standIn()
	invocation := sarifInvocation{Successful: true}
	for _, line := range r.summaryLines(r.items()) {
		invocation.Notifications = append(invocation.Notifications, sarifNotification{"note", sarifMessage(line)})
	}
	if r.Repository != nil {
		run.Properties = &sarifSource{r.Repository}
	}
	for _, f := range first(findings, maxResults) {
		level, place := sarifLevel[f.level(known[f.Rule])], f
		if !r.has(f.File) {
			place = standIn
		}
		if place.File == "" { // Code scanning refuses a result with no place.
			message := sarifMessage(f.Rule + ": " + r.annotation(f))
			invocation.Notifications = append(invocation.Notifications, sarifNotification{level, message})
			continue
		}
		if _, listed := index[f.Rule]; !listed {
			index[f.Rule], driver.Rules = len(driver.Rules), append(driver.Rules, describeRule(f, known[f.Rule]))
		}
		text := r.annotation(f)
		if f.Remedy != known[f.Rule].Remedy {
			text += ". Fix: " + f.Remedy
		}
		// No line is part of a fingerprint, so that an alert survives an edit above it.
		identity := []string{f.Rule, f.File, f.Release, lineNumber.ReplaceAllString(f.Message, "")}
		sum := sha256.Sum256([]byte(strings.Join(identity, "\x00")))
		seen[sum]++
		run.Results = append(run.Results, sarifResult{
			RuleID: f.Rule, RuleIndex: index[f.Rule], Level: level, Message: sarifMessage(text),
			Locations: []sarifLocation{r.locate(place)}, Properties: sarifProperties{f.scope(), f.Subject},
			Fingerprints: map[string]string{"migrateFinding/v1": fmt.Sprintf("%x:%d", sum[:16], seen[sum])},
		})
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
	if rule.Question != "" {
		s.Help.Text += "\n\nDecide once: " + rule.Question + " Likely: " + rule.Answer + " Settle: " + rule.Settle
		s.Help.Markdown += "\n\n**Decide once:** " + prose(rule.Question+" Likely: "+rule.Answer) + " Settle: " + code(rule.Settle)
	}
	f.Severity = cmp.Or(rule.Severity, f.Severity)
	s.Default.Level = sarifLevel[f.level(rule)]
	return s
}

// standIn is the place for findings whose own is not in the commit: that of the first release, or else of the first finding.
func (r *Report) standIn() Finding {
	for _, release := range r.Releases {
		if r.has(release.File) {
			return Finding{File: release.File, Line: release.Line}
		}
	}
	for _, f := range ordered(r.Findings) {
		if r.has(f.File) {
			return f
		}
	}
	return Finding{}
}

func (r *Report) locate(f Finding) (l sarifLocation) {
	l.Physical.Artifact.URI = (&url.URL{Path: r.fromGitRoot(f.File)}).String()
	l.Physical.Artifact.Base = "%SRCROOT%"
	l.Physical.Region.StartLine, l.Physical.Region.EndLine = max(f.Line, 1), max(f.Line, 1)
	return l
}
