"""Plain-text mail over SMTP."""

from __future__ import annotations

import logging
import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import format_datetime, getaddresses, make_msgid
from urllib.parse import unquote

from dq.alerts import http
from dq.alerts.errors import Undelivered
from dq.alerts.message import Message
from dq.alerts.oauth import access_token
from dq.alerts.route import MailServer, OAuthClient, Route
from dq.core import options, secrets, settings

log = logging.getLogger(__name__)

_LONGEST_SUBJECT = 150
_IMPLICIT_TLS_PORT = 465


def send(message: Message, route: Route) -> None:
    server = route.mail_server or _configured_server()
    recipients = [address for _, address in getaddresses([unquote(route.target.partition("?")[0])]) if address]
    if not recipients:
        raise Undelivered("The mailto: route has no address. Write it as mailto:a@example.com,b@example.com.")
    mail = EmailMessage()
    mail["From"] = server.sender
    mail["To"] = ", ".join(recipients)
    # The mail library would decode an `=?…?=` word in users' text, line breaks and all.
    mail["Subject"] = message.headline.replace("=?", "= ?")[:_LONGEST_SUBJECT]
    mail["Date"] = format_datetime(message.at)
    mail["Message-ID"] = make_msgid(domain=mail["From"].addresses[0].domain or "localhost")
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(message.text, cte="quoted-printable")
    try:
        _hand_over(mail, server)
    except smtplib.SMTPAuthenticationError:
        raise Undelivered("The mail server refused the login. Check the user, and the password or token.") from None
    except smtplib.SMTPNotSupportedError:
        raise Undelivered("The mail server lacks STARTTLS or AUTH, which a login needs. Check the port.") from None
    except smtplib.SMTPRecipientsRefused as error:
        if codes := [code for code, _ in error.recipients.values() if code < 500]:
            raise Undelivered(f"The mail server deferred the recipients with {codes[0]}.", transient=True) from None
        raise Undelivered("The mail server refused every recipient. Check the mailto: route.") from None
    except smtplib.SMTPResponseException as error:
        raise Undelivered(f"The mail server answered {error.smtp_code}.", transient=error.smtp_code < 500) from None
    except ssl.SSLError:
        raise Undelivered(
            "TLS with the mail server failed. For a private authority, set SSL_CERT_FILE; "
            "for STARTTLS in a Connection, the extra disable_ssl."
        ) from None
    except OSError as error:
        raise Undelivered(f"The mail server could not be reached ({type(error).__name__}).", transient=True) from None


def _configured_server() -> MailServer:
    host = settings.get(options.SMTP_HOST)
    port = settings.get(options.SMTP_PORT)
    sender = settings.get(options.SMTP_FROM)
    if not (host and sender):
        raise Undelivered("A mailto: route needs a mail server. Set smtp_host and smtp_from.")
    user = settings.get(options.SMTP_USER)
    password = settings.get(options.SMTP_PASSWORD)
    secrets.remember(password)
    return MailServer(host, port, sender, user, password, starts_encrypted=port == _IMPLICIT_TLS_PORT)


def _hand_over(mail: EmailMessage, server: MailServer) -> None:
    token = access_token(server.oauth) if isinstance(server.oauth, OAuthClient) else server.oauth
    logs_in = bool(server.user and (token or server.password))
    client: smtplib.SMTP
    if server.starts_encrypted:
        client = smtplib.SMTP_SSL(
            server.host, server.port, timeout=http.TIMEOUT_S, context=ssl.create_default_context()
        )
    else:
        client = smtplib.SMTP(server.host, server.port, timeout=http.TIMEOUT_S)
    with closing(client):
        if not server.starts_encrypted and (server.starttls or logs_in):
            client.starttls(context=ssl.create_default_context())
        if token:
            client.ehlo_or_helo_if_needed()
            login = f"user={server.user}\x01auth=Bearer {token}\x01\x01"
            # A server that refuses the token sends a challenge, and gives its verdict after an empty answer.
            client.auth("XOAUTH2", lambda challenge=None: "" if challenge else login)
        elif logs_in:
            client.login(server.user, server.password)
        if refused := client.send_message(mail):
            log.warning("The mail server refused these recipients of an alert: %s", ", ".join(refused))
        # The mail is accepted by now; an error in QUIT must not cause a second send.
        with suppress(OSError):
            client.quit()
