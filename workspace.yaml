load_from:
  - python_module:
      module_name: posewright_assets.definitions
      location_name: posewright
