"""`retinaq up`."""

import platform
from pathlib import Path
from typing import Annotated

import typer

from retinaq.services.cli.options import DataDir, ModelDir, Workers

_NETWORK = "The camp's network"
_CAMERAS = "Cameras that send by DICOM"
_UNDER_WSL = (
    "  Under WSL 2     other devices reach this only with networkingMode=mirrored in .wslconfig,\n"
    "                  and the port open in the Hyper-V firewall: see docs/operations.md"
)


def up(
    data_dir: DataDir = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on loopback; 0 picks a free one.")] = 8000,
    model_dir: ModelDir = None,
    shipped_model: Annotated[
        bool, typer.Option("--shipped-model", help="Forget the model folder that this data directory remembers.")
    ] = False,
    workers: Workers = None,
    tls_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Also serve HTTPS on this port.", rich_help_panel=_NETWORK)
    ] = None,
    tls_host: Annotated[str, typer.Option(help="The address for HTTPS.", rich_help_panel=_NETWORK)] = "0.0.0.0",
    certificate: Annotated[
        Path | None, typer.Option(help="A PEM certificate.", show_default="self-signed", rich_help_panel=_NETWORK)
    ] = None,
    key: Annotated[Path | None, typer.Option(help="The certificate's key.", rich_help_panel=_NETWORK)] = None,
    dicom_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="Receive on this port, as RETINAQ.", rich_help_panel=_CAMERAS),
    ] = None,
    dicom_host: Annotated[
        str, typer.Option(help="The address for DICOM, which is not encrypted.", rich_help_panel=_CAMERAS)
    ] = "127.0.0.1",
    transient: Annotated[bool, typer.Option(hidden=True)] = False,
) -> None:
    """Run the whole stack until Ctrl-C, restarting any part that dies."""
    from retinaq.services.stack import data_dir as directories
    from retinaq.services.stack.attach import IN_USE_STATUS
    from retinaq.services.stack.local import run_stack
    from retinaq.services.stack.tls import CampNetwork, fingerprint
    from retinaq.shared.runtime.settings import Settings

    if (certificate and not tls_port) or (key and not certificate):
        raise typer.BadParameter("--key needs --certificate, and --certificate needs --tls-port")
    if dicom_host != "127.0.0.1" and not dicom_port:
        raise typer.BadParameter("--dicom-host needs --dicom-port")
    dicom = (dicom_host, dicom_port) if dicom_port else None
    settings = Settings.load(data_dir=data_dir, model_dir=model_dir, workers=workers)
    folder = directories.DataDir(settings.data_dir)
    if shipped_model and settings.model_dir:
        raise typer.BadParameter("--shipped-model goes with neither --model-dir nor RETINAQ_MODEL_DIR")
    if not (shipped_model or settings.model_dir):
        settings = settings.replace(model_dir=folder.remembered_model())
    network = CampNetwork(tls_host, tls_port, certificate, key) if tls_port else None

    def greet(url: str) -> None:
        typer.echo(f"retinaq is ready at {url}")
        if network:
            served = network.files(folder)[0]
            typer.echo(f"  On the network  https://{network.names()[0]}:{network.port}")
            typer.echo(f"  Certificate     {served}\n  Its SHA-256     {fingerprint(served)}")
            if "wsl2" in platform.release().lower():
                typer.echo(_UNDER_WSL)
        if dicom:
            typer.echo(f"  DICOM           RETINAQ at {dicom_host}, port {dicom_port}; add cameras at {url}/hospital")
        if settings.model_dir:
            typer.echo(f"  Model           {settings.model_dir}")
        if folder.admin_password.exists():
            typer.echo(f"  Sign in         as admin; the first password is in {folder.admin_password}")
        typer.echo(f"  API token       {folder.admin_token}\n  Log             {folder.log}\nPress Ctrl-C to stop.")

    try:
        run_stack(settings, port, greet, network=network, dicom=dicom, transient=transient)
    except directories.InUse:
        if transient:  # another command got there first, and ours will use its stack
            raise typer.Exit(IN_USE_STATUS) from None
        raise
