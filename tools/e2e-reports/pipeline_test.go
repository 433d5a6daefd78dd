//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestExampleWorkflowPassesActionlint(t *testing.T) {
	dir, example := checkout(t), read(t, project+"/docs/examples/github-workflow.yml")
	write(t, dir+"/.github/workflows/example.yml", example)
	// Of a local action, actionlint also checks the metadata, the inputs and the outputs.
	write(t, dir+"/.github/workflows/local.yml", strings.Replace(example, "OWNER/migrate@main", "./action", 1))
	write(t, dir+"/action/action.yml", read(t, project+"/action.yml"))
	exits(t, 0, dir, "actionlint")
}

// runAction runs the Action's step as a runner does, and returns its log, its summary and its outputs.
func runAction(t *testing.T, want int, dir string, inputs map[string]string) (log, summary, outputs string) {
	t.Helper()
	var action struct {
		Inputs map[string]struct{ Default string }
		Runs   struct {
			Steps []struct {
				Run string
				Env map[string]string
			}
		}
	}
	check(t, yaml.Unmarshal([]byte(read(t, project+"/action.yml")), &action))
	temp := t.TempDir()
	write(t, temp+"/summary", "")
	for _, step := range action.Runs.Steps {
		if strings.Contains(step.Run, "${{") {
			t.Fatalf("an expression is pasted into %q", step.Run)
		}
		if step.Run == "" {
			continue
		}
		args := []string{"env", "GITHUB_ACTION_PATH=" + project, "RUNNER_TEMP=" + temp, "GITHUB_OUTPUT=" + temp + "/output", "GITHUB_STEP_SUMMARY=" + temp + "/summary"}
		for variable, expression := range step.Env {
			name := strings.TrimSuffix(strings.TrimPrefix(expression, "${{ inputs."), " }}")
			value, given := inputs[name]
			if !given {
				value = action.Inputs[name].Default
			}
			args = append(args, variable+"="+value)
		}
		log += exits(t, want, dir, append(args, "bash", "-c", step.Run)...)
	}
	return log, read(t, temp+"/summary"), read(t, temp+"/output")
}

func TestAction(t *testing.T) {
	dir := checkout(t)
	log, summary, outputs := runAction(t, 1, dir, map[string]string{"since": "HEAD~1", "no-new-legacy": "true", "path": "my apps", "args": "--flux-version\n2.3\n"})
	holds(t, log, "::warning file=my apps/new.yaml,line=1,title=A change adds a legacy release")
	holds(t, summary, "1 release:", "Flux 2.3", "```diff")
	holds(t, outputs, "exit-code=1\n")
	_, reports, _ := strings.Cut(strings.TrimSpace(outputs), "reports=")
	holds(t, read(t, reports+"/report.sarif"), "my%20apps/new.yaml")

	// On a push there is no base.
	_, summary, _ = runAction(t, 0, dir, map[string]string{"since": "", "no-new-legacy": "true", "command": "verify", "binary": binary})
	holds(t, summary, "0 not known, 0 different, 0 not converted")

	for _, name := range []string{"command", "path", "since", "fail-on", "args", "no-new-legacy"} {
		inputs := map[string]string{"since": "", "binary": binary}
		inputs[name] = `$(touch ran)"; touch ran; "`
		runAction(t, 2, dir, inputs)
	}
	if status := exits(t, 0, dir, "git", "status", "--porcelain"); status != "" {
		t.Errorf("the checkout changed: %s", status)
	}
}

func TestGitLabJobAndHook(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+os.Getenv("PATH"))
	var jobs map[string]struct {
		Before []string `yaml:"before_script"`
		Script []string
	}
	check(t, yaml.Unmarshal([]byte(read(t, project+"/docs/examples/gitlab-ci.yml")), &jobs))
	dir := checkout(t)
	exits(t, 0, dir, "git", "branch", "target", "HEAD~1")
	exits(t, 0, dir, "git", "remote", "add", "origin", dir)
	t.Setenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "target")
	job := jobs["flux-migration"]
	exits(t, 0, dir, "sh", "-c", job.Before[len(job.Before)-1])
	exits(t, 1, dir, "sh", "-c", job.Script[0])
	holds(t, read(t, dir+"/migration.xml"), `<testcase name="shop/new"`)

	var hooks []struct{ Entry string }
	check(t, yaml.Unmarshal([]byte(read(t, project+"/.pre-commit-hooks.yaml")), &hooks))
	exits(t, 0, dir, strings.Fields(hooks[0].Entry)...)
	write(t, dir+"/third.yaml", release("shop", "third", ""))
	holds(t, exits(t, 1, dir, strings.Fields(hooks[0].Entry)...), "shop/third: it is a new release")
}
