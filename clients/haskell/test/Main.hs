module Main (main) where

import qualified FaultSpec
import qualified FileSpec
import qualified OpenSSLSpec
import qualified RequestSpec
import qualified ServerSpec
import qualified SignatureSpec
import Test.Hspec (describe)
import Test.Hspec.Runner (Config (configQuickCheckSeed), defaultConfig, hspecWith)
import qualified WriteSpec

main :: IO ()
main = hspecWith defaultConfig {configQuickCheckSeed = Just 42} $ do
  describe "requests and settings" RequestSpec.spec
  describe "files" FileSpec.spec
  describe "writing" WriteSpec.spec
  describe "a real server" ServerSpec.spec
  describe "signatures and dtype rules" SignatureSpec.spec
  describe "a faulty network" FaultSpec.spec
  describe "https through OpenSSL" OpenSSLSpec.spec
