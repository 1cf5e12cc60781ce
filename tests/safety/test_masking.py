"""Masking changes what is stored and shown, and never code or a score."""

import pytest
from llm_mock import use_api

from autoresearch.process.key_files import adds_a_key, is_named_like_keys
from autoresearch.process.secrets import without_secrets


@pytest.mark.parametrize("keys", [{}, {"pattern": r"loss: (\S+)"}])
def test_a_score_whose_digits_are_a_password(toy, keys):
    toy.env["DB_PASSWORD"] = "12345678"
    toy.configure(**keys)
    toy.run("put('A', 0); put('B', 'round(5.1234567 + 8e-8, 8)')")
    assert toy.events("judged")[1]["verdict"]["score"] == pytest.approx(5.12345678, abs=1e-12)


def test_a_line_that_the_model_saw_masked_keeps_its_words(toy, mock):
    toy.env["DB_PASS"] = "postgres"
    toy.write("params.py", toy.read("params.py") + "DRIVER = 'postgresql'\n")
    toy.commit()
    use_api(toy, mock)
    mock.play(
        "params.py\n<<<<<<< SEARCH\nDRIVER = '[secret]ql'\n=======\nDRIVER = '[secret]ql'; A = 4\n>>>>>>> REPLACE\nx"
    )
    toy.cli("run", "--max-experiments", 1)
    assert "postgres" not in mock.requests[0].conversation
    assert toy.read("params.py").endswith("DRIVER = 'postgresql'; A = 4\n")


def test_credentials_by_any_spelling_and_settings_that_only_look_like_them():
    secrets = {
        "DB_PASS": "hunter2",
        "PGPASSWORD": "x",
        "SSHPASS": "hunter2",
        "REDIS_PW": "hunter2",
        "SENTRY_DSN": "x",
        "ORACLE_CONN": "scott/tiger@db",
        "DBPWD": "hunter2",
        "MYSQLPASS": "hunter2",
        "DB_PSW": "hunter2",
        "OPENAIKEY": "a1" * 10,
        "GO_DATABASE": "app:hunter2@tcp(db:3306)/x",
        "WITH_A_SLASH": "postgres://app:hunter/2@db/x",
        "JAVA_OPTS": "-Ddb.password=hunter2",
        "CONFIG": '{"password": "hunter2"}',
        "EXTRA": "Authorization: Bearer hunter22",
        "CACHE": "redis://:hunter2@host",
        "STORAGE": "AccountName=a;AccountKey=abcd1234",
        "REPORT_TO": "https://hooks.slack.com/services/T0/B0/abc",
        "MINE": "hf_" + "a" * 34,
    }
    settings = {"PASS_AT_K": "5", "TOKEN_BUDGET": "1000", "PWD": "/a", "BYPASS": "cache", "DB": "postgresql://host/db"}
    settings |= {"OLDPWD": "/a", "HOTKEY": "ctrl", "PACKAGE": "http://host:8080/left-pad@1"}
    assert without_secrets(secrets | settings) == settings


def test_a_plain_word_drops_no_edit_and_a_withheld_variable_is_named(toy):
    toy.env["SORT_KEY"] = "timestamp"
    toy.run("A=4.0  # by timestamp")
    assert toy.column("status") == ["keep", "keep"]
    toy.edit("score.py", "seed =", "os.environ['SORT_KEY']\nseed =")
    assert "SORT_KEY seems to be a secret" in toy.run("A=3.0", status=2).stderr


def test_a_key_in_the_prose_is_refused(toy):
    toy.write("program.md", toy.read("program.md") + f"Use the key sk-{'a1' * 12}.\n")
    assert "seems to hold a key" in toy.run("A=4.0", status=2).stderr
    assert not toy.events()


def test_key_files_by_name():
    keys = [
        ".env",
        "a/.env.local",
        "prod.env",
        "id_ed25519",
        "tls.key",
        "client_secret_1.json",
        "api-keys.yaml",
        "token",
    ]
    others = [".env.example", "tokenizer.json", "keyboard.py", "secrets.py", "environment.yml", "monkey.txt"]
    assert list(filter(is_named_like_keys, keys + others)) == keys


def test_keys_by_their_lines():
    keys = ["token = 'a1b2c3d4e5f6a7b8c9'", "-----BEGIN RSA PRIVATE KEY-----", "URL = 'mysql://app:longpassword@db'"]
    others = [
        "token = next_token_ids2[position]",
        "password = os.environ['DB_PASSWORD']",
        "URL = 'db://u:${PASSWORD}@h'",
    ]
    keys += ["DB_PASS = 'Tr0ub4dor!'", "password: hunter222", f"WANDB_KEY = '{'0f' * 20}'"]
    others += ["SORT_KEY = 'column_number_2_of_the_table'", "password: str", "n_pass = passes[1]"]
    assert [line for line in keys + others if adds_a_key("", line)] == keys
    assert not adds_a_key(keys[0], f"{keys[0]}\nx = 1")
