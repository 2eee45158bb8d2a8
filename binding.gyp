{
  'variables': {
    'has_ucx%': '<!(pkg-config --exists ucx 2>/dev/null && echo 1 || echo 0)',
  },
  'target_defaults': {
    'include_dirs': ['native'],
    'cflags_cc!': ['-fno-exceptions', '-fno-rtti', '-std=gnu++17'],
    # Fused multiply-adds would make float results differ between the portable and x86 kernels.
    'cflags_cc': ['-std=gnu++20', '-fexceptions', '-fvisibility=hidden', '-ffp-contract=off', '-fno-trapping-math',
                  '-fno-math-errno', '-Wno-missing-field-initializers'],
  },
  'targets': [
    {
      'target_name': 'hcomd',
      'sources': ['<!@(find native -mindepth 1 -type d -not -name ucx | sort | xargs node native/units.js)'],
      'include_dirs': ['<!(node -p "require(\'node-addon-api\').include_dir")'],
      'defines': ['NAPI_VERSION=9', 'NAPI_CPP_EXCEPTIONS'],
      'libraries': ['-ldl'],
    },
  ],
  'conditions': [
    ['has_ucx==1', {
      'targets': [
        {
          'target_name': 'hcomd_ucx',
          'sources': ['<!@(node native/units.js native/links/ucx)'],
          'cflags': ['<!@(pkg-config --cflags ucx)'],
          'libraries': ['<!@(pkg-config --libs ucx)'],
        },
      ],
    }],
  ],
}
