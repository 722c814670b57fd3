"""Headless Chromium, for the report page's tests and its benchmark."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

FLAGS = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync disable-smooth-scrolling"

ROWS = """
const table = document.querySelector(arguments[0] + ' table');
if (!table.checkVisibility()) return [];
const titles = [...table.querySelectorAll('th:not([hidden])')].map((cell) => cell.textContent);
return [...table.querySelectorAll('tbody tr:not(.details)')].map((row) => Object.fromEntries(titles.map((title, at) => [title, row.cells[at].textContent])));
"""


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in FLAGS.split():
            options.add_argument(f"--{flag}")
        options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)

    def open(self, path, width=1280, height=900, scheme="light"):
        """Returns when the page has drawn its charts and tables, or has given up."""
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.prefer(scheme)
        self.driver.get(path.as_uri())
        self.wait_for_page()

    def wait_for_page(self):
        WebDriverWait(self.driver, 60, 0.02).until(lambda _: not self.run("return document.getElementById('status').textContent").startswith("Loading"))

    def prefer(self, scheme):
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        """What a reader gets of it: nothing while it is hidden."""
        return self.run("const found = document.querySelector(arguments[0]); return found.checkVisibility() ? found.innerText : ''", selector)

    def click(self, selector, text=None):
        if text is None:
            target = self.find(selector)
        else:
            target = self.run("return [...document.querySelectorAll(arguments[0])].find((one) => one.textContent === arguments[1])", selector, text)
        self.run("arguments[0].scrollIntoView({block: 'center'})", target)
        target.click()

    def choose(self, selector, text):
        Select(self.find(selector)).select_by_visible_text(text)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def has_focus(self, selector):
        return self.run("return document.activeElement.matches(arguments[0])", selector)

    def is_in_view(self, selector):
        """Whether its middle is in the window, with nothing over it."""
        script = """const found = document.querySelector(arguments[0]), {x, y, width, height} = found.getBoundingClientRect();
                    return found.contains(document.elementFromPoint(x + width / 2, y + height / 2))"""
        return self.run(script, selector)

    def rows(self, selector):
        return self.run(ROWS, selector)

    def console(self):
        """What was written to the console since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The addresses that pages asked for since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        return [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]

    def close(self):
        self.driver.quit()
