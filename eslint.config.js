import js from '@eslint/js'
import globals from 'globals'
import tseslint from 'typescript-eslint'

// Top to bottom. A layer imports from its own row and those below; src/app.ts and src/cli wire them all.
const layers = [
  ['routes'],
  ['schemas'],
  ['src/client', 'src/console'],
  ['src/engines'],
  ['src/services'],
  ['src/base'],
  ['src/contract'],
]

const importsPointDown = layers.map((folders, depth) => ({
  files: folders.map((folder) => `${folder}/**/*.ts`),
  rules: {
    '@typescript-eslint/no-restricted-imports': [
      'error',
      {
        patterns: ['src/cli', ...layers.slice(0, depth).flat()].map((above) => ({
          regex: `^(\\.\\./)+(src/)?${above.replace('src/', '')}/`,
          // Types derived from the schemas are erased, so they tie nothing together at run time.
          allowTypeImports: above === 'schemas',
          message: 'Imports point down the layers of docs/architecture.md.',
        })),
      },
    ],
  },
}))

export default tseslint.config(
  { ignores: ['build', 'dist', '.tap', 'src/client/openapi.ts'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: { '@typescript-eslint/explicit-module-boundary-types': 'error' },
  },
  importsPointDown,
)
