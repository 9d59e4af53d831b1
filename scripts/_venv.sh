# Sourced by the other scripts. `use_venv FOLDER EXTRAS` makes a virtual environment in the checkout and puts it on
# PATH. It installs again only when pyproject.toml has changed. Set PYTHON to choose the interpreter.
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

use_venv() {
    local venv="$ROOT/$1" python="${PYTHON:-python3}" bin=bin
    [[ $OSTYPE != msys* && $OSTYPE != cygwin* ]] || bin=Scripts
    if ! cmp -s "$ROOT/pyproject.toml" "$venv/installed-from.toml"; then
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
            { echo "Python 3.11 or newer is needed. Set PYTHON to one." >&2; exit 1; }
        echo "Setting up $1 ..." >&2
        "$python" -m venv "$venv"
        (cd "$ROOT" && "$venv/$bin/python" -m pip install --quiet --editable ".[$2]" >&2)
        cp "$ROOT/pyproject.toml" "$venv/installed-from.toml"
    fi
    export PATH="$venv/$bin:$PATH"
}
