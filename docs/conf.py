project = "mbtikit"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "code"
myst_heading_anchors = 3
napoleon_use_ivar = True
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, TransformerMixin, object",
    "exclude-members": "get_metadata_routing, set_output, set_params, set_fit_request, "
    "set_partial_fit_request, set_score_request",
}
