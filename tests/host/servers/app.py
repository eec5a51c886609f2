# SPDX-License-Identifier: BSD-2-Clause
"""A Flask application with a regular expression that backtracks."""
import re

from flask import Flask, request

app = Flask(__name__)
NAME = re.compile(r"(\w+\s?)+$")


def validate_name(name):
    return bool(NAME.match(name))


@app.route("/users/<int:number>")
def user(number):
    return str(number)


@app.route("/signup")
def sign_up():
    return str(validate_name(request.args["name"]))
