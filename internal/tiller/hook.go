package tiller

import (
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	hapi "k8s.io/helm/pkg/proto/hapi/release"
)

var events = map[hapi.Hook_Event]release.HookEvent{
	hapi.Hook_UNKNOWN:              "unknown",
	hapi.Hook_PRE_INSTALL:          release.HookPreInstall,
	hapi.Hook_POST_INSTALL:         release.HookPostInstall,
	hapi.Hook_PRE_DELETE:           release.HookPreDelete,
	hapi.Hook_POST_DELETE:          release.HookPostDelete,
	hapi.Hook_PRE_UPGRADE:          release.HookPreUpgrade,
	hapi.Hook_POST_UPGRADE:         release.HookPostUpgrade,
	hapi.Hook_PRE_ROLLBACK:         release.HookPreRollback,
	hapi.Hook_POST_ROLLBACK:        release.HookPostRollback,
	hapi.Hook_RELEASE_TEST_SUCCESS: release.HookTest,
	// Helm v3 fires neither of these. As "test", the first would have its verdict inverted.
	hapi.Hook_RELEASE_TEST_FAILURE: "test-failure",
	hapi.Hook_CRD_INSTALL:          "crd-install",
}

var deletePolicies = map[hapi.Hook_DeletePolicy]release.HookDeletePolicy{
	hapi.Hook_SUCCEEDED:            release.HookSucceeded,
	hapi.Hook_FAILED:               release.HookFailed,
	hapi.Hook_BEFORE_HOOK_CREATION: release.HookBeforeHookCreation,
}

var phases = map[hapi.TestRun_Status]release.HookPhase{
	hapi.TestRun_UNKNOWN: release.HookPhaseUnknown,
	hapi.TestRun_SUCCESS: release.HookPhaseSucceeded,
	hapi.TestRun_FAILURE: release.HookPhaseFailed,
	hapi.TestRun_RUNNING: release.HookPhaseRunning,
}

func mapHook(old *hapi.Hook, tests *hapi.TestSuite, c *clock) (*release.Hook, error) {
	hook := &release.Hook{Name: old.Name, Kind: old.Kind, Path: old.Path, Manifest: old.Manifest, Weight: int(old.Weight)}
	for _, event := range old.Events {
		if events[event] == "" {
			return nil, fmt.Errorf("its hook %q has the unknown event %d", old.Name, event)
		}
		hook.Events = append(hook.Events, events[event])
	}
	for _, policy := range old.DeletePolicies {
		if deletePolicies[policy] == "" {
			return nil, fmt.Errorf("its hook %q has the unknown delete policy %d", old.Name, policy)
		}
		hook.DeletePolicies = append(hook.DeletePolicies, deletePolicies[policy])
	}
	// Tiller noted one time, and only once all hooks of the event had succeeded.
	if old.LastRun != nil {
		ran := c.time(old.LastRun)
		hook.LastRun = release.HookExecution{StartedAt: ran, CompletedAt: ran, Phase: release.HookPhaseSucceeded}
	}
	// Results name only the pod, and a hook of another kind may share that name.
	isTest := slices.Contains(old.Events, hapi.Hook_RELEASE_TEST_SUCCESS) || slices.Contains(old.Events, hapi.Hook_RELEASE_TEST_FAILURE)
	for _, run := range tests.GetResults() {
		if isTest && run.Name == old.Name {
			hook.LastRun = release.HookExecution{StartedAt: c.time(run.StartedAt), CompletedAt: c.time(run.CompletedAt),
				Phase: phases[run.Status]}
		}
	}
	return hook, nil
}
