# Fails a change that alters your program's BLAS calls. To use it:
# 1. Copy this file to .github/workflows/, and put your own install command and program in the steps below.
# 2. Set the repository variable BLASTRACE_SOURCE to where pip finds blastrace: git+URL@COMMIT for your copy of its
#    repository, or the path of a wheel that you keep in yours. blastrace is not on PyPI: never install it by name.
# 3. Run the two checks once by hand, with --update and --golden-update, and commit the goldens that they write.
name: BLAS goldens

on: [push, pull_request]

permissions:
  contents: read

jobs:
  goldens:
    runs-on: ubuntu-latest # it has the C compiler that the recorder needs
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install blastrace
        env:
          SOURCE: ${{ vars.BLASTRACE_SOURCE }}
        run: python -m pip install "${SOURCE:?set the repository variable BLASTRACE_SOURCE}"

      # Pin NumPy and SciPy there: another version may make other BLAS calls.
      - name: Install your project
        run: python -m pip install -r requirements.txt

      - name: Check a whole program
        run: blastrace golden golden/fit.csv -- python fit.py

      - name: Check the tests that use blas_golden
        run: blastrace run -- python -m pytest
