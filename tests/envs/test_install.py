import pytest

from memonaut.envs import BrowserError, install
from memonaut.envs.browser.chromium import find_browser


def write_program(directory, name, script="exit 0"):
    path = directory / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def bin_directory(tmp_path, monkeypatch):
    """The only directory on PATH. Playwright's download fails."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path / "none"))
    monkeypatch.delenv("MEMONAUT_BROWSER", raising=False)
    monkeypatch.setattr(install, "PLAYWRIGHT_INSTALL_COMMAND", [write_program(tmp_path, "no-download", "exit 1")])
    return tmp_path


def test_browser_precedence_is_setting_then_path_then_playwright(bin_directory, monkeypatch):
    bundled_path = write_program(bin_directory, "bundled")
    assert find_browser(bundled_path) == bundled_path
    system_path = write_program(bin_directory, "chromium")
    assert find_browser(bundled_path) == system_path
    configured_path = write_program(bin_directory, "configured")
    monkeypatch.setenv("MEMONAUT_BROWSER", configured_path)
    assert find_browser(bundled_path) == configured_path


@pytest.mark.parametrize("is_root", [True, False])
def test_distribution_package_is_installed_if_no_password_is_required(bin_directory, monkeypatch, is_root):
    monkeypatch.setattr(install, "is_root", lambda: is_root)
    write_program(bin_directory, "dnf", f"/bin/cp {bin_directory}/dnf {bin_directory}/chromium")
    write_program(bin_directory, "true")
    write_program(bin_directory, "sudo", "exit 1" if is_root else 'shift; exec "$@"')
    assert install.install_browser() == str(bin_directory / "chromium")


def test_error_gives_the_install_command_if_sudo_requires_a_password(bin_directory, monkeypatch):
    monkeypatch.setattr(install, "is_root", lambda: False)
    write_program(bin_directory, "dnf")
    write_program(bin_directory, "sudo", "exit 1")
    with pytest.raises(BrowserError, match="sudo dnf install -y chromium"):
        install.install_browser()
