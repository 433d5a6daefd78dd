package kubetest

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// InstallLegacyCRDs defines the Helm Operator's resource in all three generations. They stay until the server stops.
func (s *Server) InstallLegacyCRDs(tb testing.TB) {
	tb.Helper()
	s.InstallCRD(tb, "helm.integrations.flux.weave.works", "v1alpha2", "FluxHelmRelease")
	s.InstallCRD(tb, "flux.weave.works", "v1beta1", "HelmRelease")
	s.InstallCRD(tb, "helm.fluxcd.io", "v1", "HelmRelease")
}

// InstallCRD defines a namespaced kind that takes any fields, and waits until it is served.
func (s *Server) InstallCRD(tb testing.TB, group, version, kind string) {
	tb.Helper()
	plural := strings.ToLower(kind) + "s"
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: version, Served: true, Storage: true,
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
			}},
		},
	}
	opts := envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}}
	if _, err := envtest.InstallCRDs(s.Config, opts); err != nil {
		tb.Fatal(err)
	}
}
