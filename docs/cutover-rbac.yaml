# The least that each `migrate cutover` command needs. The end-to-end tests run with these roles.
#
#   status     status
#   plan       status, plan
#   run        status, plan, journal, run
#   rollback   status, journal, rollback
#   finalize   status, journal, finalize
#
# Bind migrate-cutover-journal with a RoleBinding in the journal's namespace, and the others with ClusterRoleBindings.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: migrate-cutover-status
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [migrate-cutover], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [migrate-cutover], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [get]}
  - apiGroups: [helm.toolkit.fluxcd.io, helm.fluxcd.io, flux.weave.works, helm.integrations.flux.weave.works]
    resources: [helmreleases, fluxhelmreleases]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: migrate-cutover-plan
rules:
  # Helm's records and the releases' values.
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list]}
  - {apiGroups: [""], resources: [namespaces, serviceaccounts], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [apps], resources: [statefulsets, daemonsets], verbs: [get, list]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [helmcharts], verbs: [list]}
  # Kubernetes authorizes a dry run like the real request.
  - {apiGroups: [""], resources: [secrets, configmaps, serviceaccounts], verbs: [create, patch]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [create, patch]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [helmcharts, helmrepositories, gitrepositories, ocirepositories, buckets], verbs: [get, create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: migrate-cutover-journal
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [migrate-cutover], verbs: [update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [migrate-cutover], verbs: [update]}
  # The copies of the legacy objects.
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: migrate-cutover-run
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [patch]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [create, patch]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [helmcharts], verbs: [delete]}
  - apiGroups: [helm.toolkit.fluxcd.io, helm.fluxcd.io, flux.weave.works, helm.integrations.flux.weave.works]
    resources: [helmreleases, fluxhelmreleases]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: migrate-cutover-rollback
rules:
  # With create and patch, it puts back the records and these objects of a release. It names any other that it may not.
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [get, create, patch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, create]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [patch]}
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [patch, delete]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [patch, delete]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [helmcharts, helmrepositories, gitrepositories, ocirepositories, buckets], verbs: [get, patch, delete]}
  - apiGroups: [helm.fluxcd.io, flux.weave.works, helm.integrations.flux.weave.works]
    resources: [helmreleases, fluxhelmreleases]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: migrate-cutover-finalize
rules:
  # To check that Tiller holds nothing unconverted.
  - {apiGroups: [""], resources: [secrets, configmaps], verbs: [get, list]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [services], verbs: [list, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, patch, delete]}
  - {apiGroups: [kustomize.toolkit.fluxcd.io], resources: [kustomizations], verbs: [list, patch]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [helmreleases.helm.fluxcd.io, helmreleases.flux.weave.works, fluxhelmreleases.helm.integrations.flux.weave.works]
    verbs: [get, delete]
