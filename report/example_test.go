package report_test

import (
	"log"
	"os"

	"fluxmigrate/report"
)

func ExampleReport_Write() {
	r := &report.Report{Findings: []report.Finding{{
		Rule: "values-from-url", Severity: report.Blocker, File: "web.yaml", Line: 12, Release: "shop/web", Message: "it reads a URL",
	}}}
	r.Rules = []report.Rule{{ID: "values-from-url", Title: "Values come from a URL"}}
	r.Releases = []report.Release{{Namespace: "shop", Name: "web", Status: report.Blocked, Findings: r.Findings}}
	if err := r.Write(os.Stdout, report.Options{Format: report.GitHub}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// ::error file=web.yaml,line=12,title=Values come from a URL [values-from-url]::shop/web: it reads a URL
	// 1 release: 0 ready, 0 to check, 1 blocked, 0 already on Flux v2
	// Work: Values come from a URL (unblocks 1 release) [values-from-url]
}
